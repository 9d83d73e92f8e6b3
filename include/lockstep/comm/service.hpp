// Lets any rank ask the root a question, whatever the root is busy with.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "lockstep/comm/communicator.hpp"

namespace lockstep {

// The root answers on a thread of its own. It must keep its Service until all ranks have asked
// their last question.
class Service {
 public:
  // Called on the root alone, for one question at a time. It must not throw.
  using Answer = std::function<std::string(const std::string& question)>;

  // Collective.
  Service(const Communicator& ranks, Answer answer);

  // Any thread may call it. It gives up, with an empty answer, once `stop` is requested.
  std::string ask(const std::string& question, const std::stop_token& stop = {});

 private:
  void serve(const std::stop_token& stop);

  Communicator ranks_;
  Answer answer_;
  std::mutex one_at_a_time_;
  std::jthread server_;
};

}  // namespace lockstep
