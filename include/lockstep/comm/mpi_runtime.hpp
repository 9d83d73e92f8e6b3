// Starts and ends MPI, with or without a launcher.
#pragma once

#include <string>
#include <string_view>

#include "lockstep/comm/communicator.hpp"

namespace lockstep {

// MPI runs while this lives. Every Communicator must be gone before it is.
class MpiRuntime {
 public:
  MpiRuntime();
  ~MpiRuntime();
  MpiRuntime(const MpiRuntime&) = delete;
  MpiRuntime& operator=(const MpiRuntime&) = delete;

  Communicator world() const;

  // For a failure that the other ranks do not know of: prints the message, calls `before_abort`,
  // then ends the whole job. Each stage has a deadline, after which the next one follows.
  [[noreturn]] void abort_job(std::string_view message, int exit_code,
                              const std::function<void()>& before_abort) const;
};

std::string host_name();

}  // namespace lockstep
