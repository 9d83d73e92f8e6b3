// How any rank reaches the coordinator, without waiting for rank 0's own trial.
#pragma once

#include <atomic>

#include "coordinator.hpp"
#include "lockstep/comm/service.hpp"

namespace lockstep {

// While it lives, a request to stop that any rank has had reaches all the others.
class CoordinatorLink {
 public:
  // Collective. `coordinator` is null on all ranks but the root.
  CoordinatorLink(const Communicator& world, Coordinator* coordinator);

  // As the Coordinator's own. The first is collective over `group`.
  std::optional<Trial> next(const Communicator& group);
  std::string judge(const std::string& name, size_t first, std::span<const double> reports);
  void record(const Trial& trial);

  // Collective. Waits until every group has ended.
  void close();

 private:
  std::string answer(const std::string& question) const;
  void relay_stops(const std::stop_token& abandoned);

  const Communicator& world_;
  Coordinator* coordinator_;
  Service service_;
  std::atomic<bool> is_closing_ = false;
  std::jthread relay_;
};

}  // namespace lockstep
