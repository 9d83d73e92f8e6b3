#include "lockstep/train/session.hpp"

#include "agreement.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/comm/terminal.hpp"
#include "lockstep/comm/threads.hpp"
#include "lockstep/train/gpu_choice.hpp"

namespace lockstep {

Session::Session(std::FILE* log_file) : Session(std::shared_ptr<Supervisor>(), log_file) {}

Session::Session(const std::vector<std::string>& /*arguments*/, std::FILE* log_file)
    : Session(log_file) {}

Session::Session(std::shared_ptr<Supervisor> supervisor, std::FILE* log_file)
    : supervisor_(std::move(supervisor)),
      world_(mpi_.world()),
      log_file_(world_.is_root() ? log_file : nullptr),
      log_(log_file_) {}

Session::~Session() { phase_.name = "teardown"; }

int Session::run(const std::function<void()>& job) {
  try {
    job();
    return 0;
  } catch (const std::exception& error) {
    if (world_.size() == 1 || dynamic_cast<const AgreedError*>(&error) != nullptr) {
      if (world_.is_root()) print_error(error.what());
      return exit_code_of(error);
    }
    mpi_.abort_job(fmt::format("rank {} on {} failed in {} at step {}: {}", world_.rank(),
                               host_name(), phase_.name.load(), phase_.step.load(), error.what()),
                   exit_code_of(error), [&] {
                     if (collectives_) collectives_->abort();
                   });
  }
}

RunContext Session::start(const TrainOptions& options) {
  require_same_options(world_, options);
  // mpirun gives a rank a terminal even when its own output goes to a file.
  if (options.output.disable_progress_bar || !launcher_output_is_terminal()) {
    log_ = Log(log_file_, /*terminal=*/false);
  }
  const Communicator node = world_.split_by_node();
  const ThreadShare share = claim_threads(node, static_cast<int>(options.device.threads));
  const std::optional<int> gpu = agree_on_gpu(world_, node, options.device.device, log_);
  world_.agree([&] {
    kokkos_.emplace(share.threads, gpu);
    stream_ = gpu ? make_cuda_stream(*gpu) : make_host_stream();
    launcher_ =
        gpu ? make_cuda_launcher(*stream_, options.device.tf32) : make_host_launcher(*stream_);
    launcher_->require(options.parallel.dtype);
    if (!gpu) return;
    side_stream_ = make_cuda_stream(*gpu);
    side_launcher_ = make_cuda_launcher(*side_stream_, /*tf32=*/false);
  });
  collectives_ = gpu ? make_nccl_collectives(world_, *side_stream_) : make_host_collectives(world_);
  if (!gpu && options.device.tf32) log_.warn("--tf32 has no effect on the CPU");
  if (!gpu && (options.parallel.offload_optimizer || options.parallel.offload_param)) {
    log_.info("note: offloading has no effect: on the CPU, all state is in the host's memory");
  }
  return {.worker = {world_, *launcher_, *collectives_, side_launcher_.get()},
          .log = log_,
          .phase = phase_,
          .hardware = fmt::format("{}, {} each ({}); {}: {}", counted(world_.size(), "rank"),
                                  counted(share.threads, "thread"), share.reason,
                                  stream_->device_name(), launcher_->describe())};
}

}  // namespace lockstep
