// A rank's life: the watchdog, MPI, threads, Kokkos and the device, started in that order and ended
// in reverse.
#pragma once

#include <functional>
#include <optional>

#include "lockstep/base/log.hpp"
#include "lockstep/base/phase.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "lockstep/config/train_options.hpp"
#include "lockstep/device/kokkos_tools.hpp"
#include "lockstep/parallel/model_state.hpp"

namespace lockstep {

class RunObserver;
class StopCheck;
class Supervisor;
class SupervisorLink;

// All that a run needs from its session. Its ranks need not be the whole world.
struct RunContext {
  Worker worker;
  Log& log;
  Phase& phase;
  std::string hardware;  // For the start-up summary.
  RunObserver* observer = nullptr;
  int neighbours = 0;         // Ranks of other runs that share this node's memory.
  StopCheck* stop = nullptr;  // Set by the job; evaluation consults it.
};

class Session {
 public:
  explicit Session(std::FILE* log_file = stdout);
  // For a command, whose process is killed if it is still there long after its Session. A
  // --stall_timeout among the `arguments` holds from before MPI starts.
  explicit Session(const std::vector<std::string>& arguments, std::FILE* log_file = stdout);
  ~Session();

  // Runs `job` and returns the exit code, on every rank. After an AgreedError the ranks finalize
  // together; any other error is known to one rank only, which aborts the whole job.
  int run(const std::function<void()>& job);

  const Communicator& world() const { return world_; }
  // Collective, and once only.
  RunContext start(const TrainOptions& options);

 private:
  Session(std::shared_ptr<Supervisor> supervisor, std::FILE* log_file);

  std::shared_ptr<Supervisor> supervisor_;
  MpiRuntime mpi_;
  Communicator world_;
  std::FILE* log_file_;  // Null on all ranks but the root.
  Log log_;
  Phase& phase_ = this_ranks_phase();  // Runs of a sweep must use this one too.
  std::shared_ptr<SupervisorLink> link_;
  std::optional<KokkosRuntime> kokkos_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<Stream> side_stream_;  // On a GPU, for the collectives.
  std::unique_ptr<Launcher> side_launcher_;
  std::unique_ptr<Collectives> collectives_;
};

}  // namespace lockstep
