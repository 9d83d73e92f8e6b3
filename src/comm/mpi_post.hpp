// The watchdog's letters, on an MPI communicator of their own.
#pragma once

#include <list>

#include "lockstep/comm/mpi_handle.hpp"
#include "lockstep/comm/watch.hpp"

namespace lockstep {

class MpiPost final : public Post {
 public:
  // Collective.
  explicit MpiPost(const Communicator& world);

  const std::vector<std::string>& hosts() const { return hosts_; }
  void send(int to, const Letter& letter) override;
  std::optional<Letter> receive() override;

  // Returns when every rank has called it. Another thread may be sending and receiving.
  void await_all() const;
  // Collective, once nothing more is sent. MPI may not be ended with letters on their way.
  void close();

 private:
  struct Outgoing {
    Letter letter;
    int to = 0;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void forget_delivered();

  MPI_Comm comm_ = MPI_COMM_NULL;
  std::vector<std::string> hosts_;
  std::list<Outgoing> outgoing_;
  std::vector<int> undelivered_;  // For each rank.
};

}  // namespace lockstep
