#include "lockstep/sweep/sweep.hpp"

#include "lockstep/base/wording.hpp"
#include "trial_runner.hpp"

namespace lockstep {
namespace {

void summarize_sweep(const RunContext& world, const SweepPlan& plan) {
  const SweepMetric& metric = plan.file.metric;
  const int group_size = plan.options.ranks_per_trial;
  world.log.info("hardware: {}", world.hardware);
  world.log.info("sweep: {} search for the {} {}, up to {}, {} at a time on {} each",
                 name_of(plan.file.method), metric.maximize ? "highest" : "lowest", metric.name,
                 counted(plan.most_trials, "trial"), world.worker.ranks.size() / group_size,
                 counted(group_size, "rank"));
  world.log.info("each trial logs to {}", (plan.folder / "trial-N" / "train.log").string());
  for (const auto* notes : {&plan.file.notes, &plan.flags.notes()}) {
    for (const std::string& note : *notes) world.log.info("note: {}", note);
  }
}

// Each group takes another trial as soon as it is free.
void run_groups(const RunContext& world, const SweepPlan& plan, Coordinator* coordinator) {
  const Worker& all = world.worker;
  const int size = plan.options.ranks_per_trial;
  const Communicator ranks = all.ranks.split(all.ranks.rank() / size, all.ranks.rank());
  const std::unique_ptr<Collectives> collectives = all.collectives.among(ranks);
  const int on_node = all.ranks.split_by_node().size();
  const RunContext group{.worker = {ranks, all.launcher, *collectives, all.side},
                         .log = world.log,
                         .phase = world.phase,
                         .hardware = fmt::format("{} of {}", size, world.hardware),
                         .neighbours = on_node - ranks.split_by_node().size()};

  CoordinatorLink link(all.ranks, coordinator);
  try {
    while (std::optional<Trial> trial = link.next(ranks)) {
      run_trial(group, plan, link, *trial);
      if (ranks.is_root()) link.record(*trial);
    }
  } catch (const AgreedError& error) {
    // Only this group knows of it, so it must abort the job.
    throw Error(error.exit_code(), error.what());
  }
  link.close();
}

}  // namespace

void run_sweep(Session& session, const std::vector<std::string>& arguments) {
  const Communicator& ranks = session.world();
  std::optional<SweepPlan> plan;
  ranks.agree([&] { plan.emplace(arguments, ranks.size()); });
  std::string roots = std::to_string(plan->options.ranks_per_trial);
  ranks.broadcast(roots);
  ranks.agree([&] {
    if (roots == std::to_string(plan->options.ranks_per_trial)) return;
    throw InputError("this rank and rank 0 differ in --ranks_per_trial");
  });

  const RunContext world = session.start(plan->flags.example());
  summarize_sweep(world, *plan);
  const Rehearsal rehearsal = plan->rehearse_trial(world);
  std::optional<Coordinator> coordinator;
  ranks.agree_on_root([&] {
    coordinator.emplace(*plan, rehearsal, world.log);
    return "";
  });
  run_groups(world, *plan, coordinator ? &*coordinator : nullptr);
  world.phase = {"ranking the trials", 0};
  ranks.agree_on_root([&] {
    coordinator->conclude();
    return "";
  });
}

}  // namespace lockstep
