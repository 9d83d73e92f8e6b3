// Runs of transformers' Trainer in fixtures/parity, and a way to repeat one on the test's ranks.
#pragma once

#include "lockstep/base/json.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/train/job.hpp"
#include "parallel/ranks_rig.hpp"

namespace lockstep::testing {

struct RunResult {
  std::map<std::string, std::vector<double>> curves;
  Tensors weights;
};

// From make_model_fixtures.py and make_tuning_fixtures.py in tests/reference.
struct RecordedRun {
  explicit RecordedRun(const std::string& name) {
    const fs::path folder = source_path("tests/train/fixtures/parity");
    const Json record = read_json(folder / (name + ".json"));
    model = fixture_of(record.value("model", name));
    data = record.contains("data") ? source_path(record.at("data").get<std::string>())
                                   : folder / "train.jsonl";
    if (record.contains("adapter")) adapter = source_path(record.at("adapter").get<std::string>());
    record.at("flags").get_to(flags);
    record.at("moved_by_noise").get_to(moved_by_noise);
    rank_batch = record.at("global_batch").get<int64_t>() / world().size();
    start = read_tensors(adapter.empty() ? model : adapter / adapter_weights_name);
    for (const char* key : {"loss", "grad_norm", "learning_rate"}) {
      record.at(key).get_to(result.curves[key]);
    }
    result.weights = read_tensors(folder / (name + ".safetensors"));
  }

  fs::path model;
  fs::path adapter;  // Empty if the model itself is trained.
  fs::path data;     // The tokenizer is beside it.
  std::vector<std::string> flags;
  std::vector<std::string> moved_by_noise;
  int64_t rank_batch = 0;  // This rank's share of the global batch.
  Tensors start;           // All that the run saves, as it was before step 1.
  RunResult result;        // Has only the weights that were trained.
};

struct RunLayout {
  int stage = 0;
  bool accumulates = false;  // One example at a time.
  bool recomputes = false;
  int pipeline = 1;

  std::string describe() const {
    return fmt::format("stage {}, {} in a pipeline{}{}", stage, pipeline,
                       accumulates ? ", accumulating" : "", recomputes ? ", recomputing" : "");
  }
};

class RecordedRunTest : public RanksTest {
 protected:
  RunResult repeat(const RecordedRun& run, const RunLayout& layout,
                   const std::vector<std::string>& more_flags = {}) const {
    const SharedFolder folder;
    const fs::path output = folder / "out";
    const int64_t replica_batch = run.rank_batch * layout.pipeline;
    const int64_t accumulation = layout.accumulates ? replica_batch : 1;
    std::vector<std::string> words = run.flags;
    words.insert(words.end(), more_flags.begin(), more_flags.end());
    words.insert(words.end(),
                 {"--do_train", "--save_strategy=no", "--output_dir", output,
                  "--model_name_or_path", run.adapter.empty() ? run.model : rebased(run, folder),
                  "--tokenizer_name", run.data.parent_path(), "--train_file", run.data,
                  "--cache_dir", folder / "cache", fmt::format("--zero_stage={}", layout.stage),
                  fmt::format("--pipeline_parallel_size={}", layout.pipeline),
                  fmt::format("--gradient_checkpointing={}", layout.recomputes),
                  fmt::format("--per_device_train_batch_size={}", replica_batch / accumulation),
                  fmt::format("--gradient_accumulation_steps={}", accumulation)});
    Log silent;
    Phase phase;
    run_job({worker(), silent, phase}, parse_train_options(words, world().size()));

    RunResult result;
    result.weights = read_tensors(run.adapter.empty() ? output : output / adapter_weights_name);
    const Json state = read_json(output / "trainer_state.json");
    for (const Json& entry : state.at("log_history")) {
      for (const auto& [key, values] : run.result.curves) {
        if (entry.contains(key)) result.curves[key].push_back(entry.at(key));
      }
    }
    return result;
  }

 private:
  // A copy of the adapter that names its base model by a path on this machine.
  static fs::path rebased(const RecordedRun& run, const SharedFolder& folder) {
    const fs::path copy = folder / "adapter";
    on_root([&] {
      fs::copy(run.adapter, copy);
      Json config = read_json(copy / adapter_config_name);
      config["base_model_name_or_path"] = run.model.string();
      write_file(copy / adapter_config_name, config.dump());
    });
    return folder / "adapter";
  }
};

// The largest relative difference at any step; infinite if a step is missing.
inline double curve_difference(const RunResult& got, const RunResult& wanted,
                               const std::string& key) {
  const std::vector<double>& values = wanted.curves.at(key);
  const auto found = got.curves.find(key);
  if (found == got.curves.end() || found->second.size() != values.size()) {
    return std::numeric_limits<double>::infinity();
  }
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (found->second[i] == values[i]) continue;
    largest = std::max(largest, std::abs(found->second[i] - values[i]) / values[i]);
  }
  return largest;
}

}  // namespace lockstep::testing
