#include "lockstep/train/session.hpp"

#include <cstdlib>

#include "agreement.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/comm/supervisor.hpp"
#include "lockstep/comm/terminal.hpp"
#include "lockstep/comm/threads.hpp"
#include "lockstep/train/gpu_choice.hpp"

namespace lockstep {
namespace {

std::shared_ptr<Supervisor> make_supervisor(double timeout, std::FILE* log_file,
                                            bool ends_process) {
  return std::make_shared<Supervisor>(Supervisor::Options{timeout, log_file, ends_process});
}

// The options are read, and refused, only when MPI runs. This serves until then.
double early_stall_timeout(const std::vector<std::string>& arguments) {
  double timeout = TrainOptions().stall_timeout;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    const std::string flag = arguments[i].substr(0, equals);
    if (flag != "--stall_timeout" && flag != "--stall-timeout") continue;
    std::string value = i + 1 < arguments.size() ? arguments[i + 1] : "";
    if (equals != std::string::npos) value = arguments[i].substr(equals + 1);
    char* end = nullptr;
    const double seconds = std::strtod(value.c_str(), &end);
    if (!value.empty() && *end == '\0' && seconds >= 0) timeout = seconds;
  }
  return timeout;
}

}  // namespace

Session::Session(std::FILE* log_file)
    : Session(make_supervisor(early_stall_timeout({}), log_file, false), log_file) {}

Session::Session(const std::vector<std::string>& arguments, std::FILE* log_file)
    : Session(make_supervisor(early_stall_timeout(arguments), log_file, true), log_file) {}

Session::Session(std::shared_ptr<Supervisor> supervisor, std::FILE* log_file)
    : supervisor_(std::move(supervisor)),
      world_(mpi_.world()),
      log_file_(world_.is_root() ? log_file : nullptr),
      log_(log_file_),
      link_(std::make_shared<SupervisorLink>(*supervisor_, world_)) {}

Session::~Session() {
  phase_.name = "teardown";
  supervisor_->before_abort({});
}

int Session::run(const std::function<void()>& job) {
  try {
    job();
    phase_.name = "teardown";
    fault_point("teardown");
    return 0;
  } catch (const std::exception& error) {
    if (world_.size() == 1 || dynamic_cast<const AgreedError*>(&error) != nullptr) {
      if (world_.is_root()) print_error(error.what());
      return exit_code_of(error);
    }
    supervisor_->abort_job(
        fmt::format("rank {} on {} failed in {} at step {}: {}", world_.rank(), host_name(),
                    phase_.name.load(), phase_.step.load(), error.what()),
        exit_code_of(error));
  }
}

RunContext Session::start(const TrainOptions& options) {
  require_same_options(world_, options);
  require_same(world_, "--stall_timeout", std::to_string(options.stall_timeout));
  supervisor_->watchdog().set_timeout(options.stall_timeout);
  fault_point("start-up");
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
  supervisor_->before_abort([this] { collectives_->abort(); });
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
