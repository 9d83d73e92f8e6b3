#include "lockstep/doctor/doctor.hpp"

#include <algorithm>

#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/train/gpu_choice.hpp"
#include "survey.hpp"
#include "trials.hpp"

namespace lockstep {
namespace {

// Training would end here. The doctor notes why, and checks the rest on the CPU.
DeviceChoice usable_device(const Communicator& world, Findings& findings) {
  Log silent;
  try {
    agree_on_gpu(world, world.split_by_node(), DeviceChoice::automatic, silent);
    return DeviceChoice::automatic;
  } catch (const AgreedError& error) {
    findings.push_back({true, error.what()});
    return DeviceChoice::cpu;
  }
}

void log_ranks(std::span<const RankFacts> ranks, Log& log) {
  const std::vector<std::vector<int>> nodes = ranks_by_node(ranks);
  log.info("libraries:   {}", ranks.front().libraries);
  log.info("ranks:       {} on {}", ranks.size(), counted(std::ssize(nodes), "host"));
  for (const std::vector<int>& node : nodes) {
    const RankFacts& first = ranks[node.front()];
    log.info("  {}: {} of memory free; {}", first.host, format_bytes(first.free_memory),
             first.device);
    for (const int rank : node) {
      log.info("    rank {}: {} on CPUs {}; sees {}", rank, counted(ranks[rank].threads, "thread"),
               as_ranges(ranks[rank].cpus), counted(std::ssize(ranks[rank].gpus), "GPU"));
    }
  }
}

void conclude(const Findings& findings, Log& log) {
  log.line("");
  for (const Finding& finding : findings) {
    log.info("{}: {}", finding.is_problem ? "problem" : "warning", finding.text);
  }
  const int64_t problems = std::ranges::count_if(findings, &Finding::is_problem);
  if (problems > 0)
    throw RunError("found {} that would stop training", counted(problems, "problem"));
  log.info("Ready to train, with {}.", counted(std::ssize(findings), "warning"));
}

}  // namespace

void run_doctor(Session& session, const DoctorOptions& options) {
  const Communicator& world = session.world();
  Findings findings;
  TrainOptions run;
  run.device.device = options.use_cpu ? DeviceChoice::cpu : usable_device(world, findings);
  run.device.threads = options.threads;
  const RunContext context = session.start(run);

  // Each result is logged as it comes, so that a trial that hangs is the one after the last line.
  const std::vector<RankFacts> ranks = survey_ranks(context.worker);
  world.agree_on_root([&] {
    const JobFacts job = survey_job(context.log);
    log_ranks(ranks, context.log);
    std::ranges::move(diagnose(job, ranks), std::back_inserter(findings));
    return std::string();
  });
  const int64_t bytes = int64_t{options.mebibytes} << 20;
  try_all_reduce(context.worker, bytes, context.log, findings);
  try_output_folder(context.worker, expand_home(options.output_dir), bytes, context.log, findings);
  world.agree_on_root([&] {
    conclude(findings, context.log);
    return std::string();
  });
}

}  // namespace lockstep
