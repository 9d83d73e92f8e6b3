#include "run_settings.hpp"

#include "lockstep/base/hash.hpp"
#include "lockstep/optim/schedule.hpp"

namespace lockstep {
namespace {

uint64_t hash_values(std::span<const int32_t> values, uint64_t seed) {
  return hash_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, seed);
}

// By content, so that the file may be moved or renamed.
std::string fingerprint(const Dataset& data) {
  uint64_t hash = 0;
  for (int64_t id = 0; id < data.size(); ++id) {
    const Batch example = data.batch({&id, 1});
    hash = hash_values(example.labels, hash_values(example.tokens, hash));
  }
  return fmt::format("{} examples with hash {:016x}", data.size(), hash);
}

std::string model_identity(const std::string& name) {
  if (name.empty()) return "random weights";
  return fs::exists(name) ? fs::canonical(name).string() : name;
}

}  // namespace

RunSettings settings_of(const TrainOptions& options, const Inputs& inputs) {
  const char* const goal = options.best.greater_is_better ? "highest " : "lowest ";
  return {
      {"model", model_identity(options.model.model_name_or_path)},
      {"model config",
       fmt::format("hash {:016x}", hash_bytes(inputs.model_files.front().contents))},
      {"training data", fingerprint(*inputs.train)},
      {"seed", std::to_string(options.seed)},
      {"data order", options.batches.shuffle ? fmt::format("shuffled by seed {}",
                                                           options.data_seed.value_or(options.seed))
                                             : "sequential"},
      {"optimizer", Optimizer(options.optimizer).describe()},
      {"learning rate", fmt::format("{}", options.schedule.learning_rate)},
      {"schedule", std::string(name_of(options.schedule.kind))},
      {"warm-up",
       fmt::format("{}", options.schedule.warmup_steps > 0 ? options.schedule.warmup_steps
                                                           : options.schedule.warmup_ratio)},
      {best_metric_setting, inputs.best_metric.empty() ? "none" : goal + inputs.best_metric},
  };
}

std::vector<std::string> differences(const RunSettings& before, const RunSettings& now) {
  std::vector<std::string> found;
  for (const auto& [name, value] : now) {
    const auto earlier = before.find(name);
    if (earlier == before.end() || earlier->second == value) continue;
    found.push_back(fmt::format("the {} was '{}' and is now '{}'", name, earlier->second, value));
  }
  return found;
}

}  // namespace lockstep
