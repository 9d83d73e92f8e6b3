#include "lockstep/train/rehearsal.hpp"

#include "lockstep/train/named_inputs.hpp"
#include "run_settings.hpp"

namespace lockstep {

std::vector<std::string> Rehearsal::changes_since(const RunSettings& before) const {
  return differences(before, settings);
}

Rehearsal rehearse(const RunContext& context, const TrainOptions& options) {
  const Inputs inputs = load_inputs(context, with_dataset_files(context, options));
  return {inputs.model.task, inputs.best_metric,
          settings_of(context.worker.ranks, options, inputs)};
}

}  // namespace lockstep
