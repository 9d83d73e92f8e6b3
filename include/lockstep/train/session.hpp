// A rank's life: MPI, threads, Kokkos and the device, started in that order and ended in reverse.
#pragma once

#include <functional>
#include <optional>

#include "lockstep/base/log.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/device/kokkos_tools.hpp"
#include "lockstep/parallel/model_state.hpp"

namespace lockstep {

class RunObserver;

// What a run is doing, for the message if it fails.
struct Phase {
  const char* name = "start-up";
  int64_t step = 0;
};

// All that a run needs from its session. Its ranks need not be the whole world.
struct RunContext {
  Worker worker;
  Log& log;
  Phase& phase;
  std::string hardware;  // For the start-up summary.
  RunObserver* observer = nullptr;
  int neighbours = 0;  // Ranks of other runs that share this node's memory.
};

class Session {
 public:
  explicit Session(std::FILE* log_file = stdout);

  // Runs `job` and returns the exit code, on every rank. After an AgreedError the ranks finalize
  // together; any other error is known to one rank only, which aborts the whole job.
  int run(const std::function<void()>& job);

  const Communicator& world() const { return world_; }
  // Collective, and once only.
  RunContext start(const TrainOptions& options);

 private:
  MpiRuntime mpi_;
  Communicator world_;
  std::FILE* log_file_;  // Null on all ranks but the root.
  Log log_;
  Phase phase_;
  std::optional<KokkosRuntime> kokkos_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<Stream> side_stream_;  // On a GPU, for the collectives.
  std::unique_ptr<Launcher> side_launcher_;
  std::unique_ptr<Collectives> collectives_;
};

}  // namespace lockstep
