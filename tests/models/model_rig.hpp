// Runs one of the fixture models on one rank, in any element type, tuned or not.
#pragma once

#include "lockstep/base/json.hpp"
#include "lockstep/models/tuning.hpp"
#include "parallel/rig.hpp"

namespace lockstep::testing {

// Written by tests/reference/make_llama_fixtures.py.
inline constexpr std::array decoder_fixtures{"llama-tied", "llama-untied", "mistral", "qwen2"};
// Written by tests/reference/make_t5_fixtures.py.
inline constexpr std::array t5_fixtures{"t5-tied", "t5-untied"};

inline Batch fixture_batch(const std::string& name) {
  Batch batch;
  const Json file = read_json(fixture_of(name) / "batch.json");
  for (const Json& sequence : file.at("sequences")) {
    for (const int32_t token : sequence.at("tokens")) batch.tokens.push_back(token);
    for (const int32_t type : sequence.value("types", Json())) batch.token_types.push_back(type);
    for (const int32_t label : sequence.at("labels")) batch.labels.push_back(label);
    batch.offsets.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.example_ids.push_back(batch.sequences());
    if (!sequence.contains("target_tokens")) continue;
    for (const int32_t token : sequence["target_tokens"]) batch.target_tokens.push_back(token);
    batch.target_offsets.push_back(static_cast<int32_t>(batch.target_tokens.size()));
  }
  return batch;
}

struct Pair {
  std::vector<int32_t> source;
  std::vector<int32_t> target;
  std::vector<int32_t> labels;
  int64_t id = 0;
};

inline Batch batch_of(const std::vector<Pair>& pairs) {
  Batch batch;
  for (const Pair& pair : pairs) {
    batch.example_ids.push_back(pair.id);
    std::ranges::copy(pair.source, std::back_inserter(batch.tokens));
    std::ranges::copy(pair.target, std::back_inserter(batch.target_tokens));
    std::ranges::copy(pair.labels, std::back_inserter(batch.labels));
    batch.offsets.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.target_offsets.push_back(static_cast<int32_t>(batch.target_tokens.size()));
  }
  return batch;
}

inline std::vector<Pair> pairs_of(const std::string& name) {
  std::vector<Pair> pairs;
  const Json file = read_json(fixture_of(name) / "batch.json");
  for (const Json& row : file.at("sequences")) {
    pairs.push_back({row["tokens"], row["target_tokens"], row["labels"], std::ssize(pairs)});
  }
  return pairs;
}

inline Tensors gradients_of(const std::string& name) {
  return read_tensors(fixture_of(name) / "gradients.safetensors");
}

struct RoundOfPieces {
  std::vector<int> slots;  // Pair i has slot 2 i + 1.
  std::vector<Pair> pieces;
  std::vector<int64_t> ends;  // Of each piece in its target.
};

// The targets in pieces, for a cache. Pair i joins in round i, so that new sources meet cached
// ones.
inline RoundOfPieces pieces_in_round(const std::vector<Pair>& pairs, int64_t piece, int64_t round) {
  RoundOfPieces result;
  for (const Pair& pair : pairs) {
    const Range next =
        Range{0, piece}.shifted((round - pair.id) * piece).within({0, std::ssize(pair.target)});
    if (next.empty()) continue;
    result.slots.push_back(static_cast<int>((2 * pair.id) + 1));
    result.pieces.push_back({round == pair.id ? pair.source : std::vector<int32_t>(),
                             {pair.target.begin() + next.begin, pair.target.begin() + next.end}});
    result.ends.push_back(next.end);
  }
  return result;
}

inline Tensors outputs_of(const std::string& name) {
  return read_tensors(fixture_of(name) / "outputs.safetensors");
}

// One of the files of a fixture's adapter, by slot name.
inline Tensors adapter_tensors(const std::string& name, const std::string& file) {
  Tensors tensors;
  for (const auto& [key, values] : read_tensors(fixture_of(name) / "lora" / file)) {
    tensors[key.substr(std::string_view("base_model.model.").size())] = values;
  }
  return tensors;
}

inline TuningOptions adapter_options(const std::string& name) {
  return read_adapter_config(fixture_of(name) / "lora" / adapter_config_name).tuning;
}

struct PassResult {
  std::vector<float> losses;
  Tensors gradients;  // Of the mean of the losses, for the slots that are trained.
  std::vector<float> correct;

  double mean_loss() const {
    return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
  }
  bool operator==(const PassResult&) const = default;
};

struct ModelRigOptions {
  std::string overrides;
  TuningOptions tuning;  // With a rank, the fixture's adapter is loaded.
  DType dtype = DType::f32;
};

class ModelRig {
 public:
  ModelRig(const Device& device, const std::string& name, const ModelRigOptions& options = {})
      : model(fixture_model(name, options.overrides)), device_(device) {
    tune(model, options.tuning);
    if (options.tuning.lora_r > 0) weights = adapter_tensors(name, "adapter_model.safetensors");
    weights.merge(read_tensors(fixture_of(name)));
    for (const auto& group : model.groups) {
      group->weights = allocate(options.dtype, group->size());
      gradients_.push_back(group->trainable ? allocate(DType::f32, group->size()) : Tensor{});
      for (const Slot& slot : group->slots) set(slot.name, weights.at(slot.name));
    }
  }

  void set(const std::string& name, const std::vector<float>& values) {
    for (const auto& group : model.groups) {
      const auto slot = std::ranges::find(group->slots, name, &Slot::name);
      if (slot == group->slots.end()) continue;
      const Tensor to = group->weights.slice(slot->range);
      std::vector<std::byte> stored(to.bytes());
      convert(values.data(), DType::f32, stored.data(), to.dtype, to.count());
      device_.stream->copy({stored.data(), to.dtype, Space::host, 1, to.count()}, to);
    }
  }

  // Gradients have memory only during the backward, as under ZeRO-2.
  PassResult train(const Batch& batch, RandomKey key = {}, bool recompute = false) {
    const float share = 1 / static_cast<float>(std::max<int64_t>(batch.sequences(), 1));
    PassSettings settings{true, key, share, allocate(DType::f32, batch.sequences())};
    settings.label_smoothing = label_smoothing;
    settings.correct = allocate(DType::f32, batch.sequences());
    for (const auto& group : model.groups) group->gradients = {};
    UnitRunner runner(model, *device_.launcher, dry_run(model, batch, settings, recompute),
                      recompute);
    runner.forward_all(batch, settings);
    for (size_t i = 0; i < gradients_.size(); ++i) {
      model.groups[i]->gradients = gradients_[i];
      device_.stream->zero(gradients_[i]);
    }
    for (int unit = static_cast<int>(model.units.size()); unit-- > 0;) runner.backward(unit);

    PassResult result{device_.fetch(settings.losses), {}, device_.fetch(settings.correct)};
    for (const auto& group : model.groups) {
      for (const Slot& slot : group->slots) {
        if (!group->trainable || slot.frozen) continue;
        result.gradients[slot.name] = device_.fetch(group->gradients.slice(slot.range));
      }
    }
    return result;
  }

  std::vector<float> losses(const Batch& batch) {
    const PassSettings settings{.losses = allocate(DType::f32, batch.sequences()),
                                .label_smoothing = label_smoothing};
    UnitRunner runner(model, *device_.launcher, dry_run(model, batch, settings));
    runner.forward_all(batch, settings);
    return device_.fetch(settings.losses);
  }

  // Continues the slots with the batch's sequences.
  std::vector<float> logits(KeyValueCache& cache, const std::vector<int>& slots,
                            const Batch& batch) const {
    cache.select(slots);
    const PassSettings settings{.cache = &cache};
    UnitRunner runner(model, *device_.launcher, dry_run(model, batch, settings));
    runner.forward_all(batch, settings);
    cache.advance(batch);
    return device_.fetch(runner.output());
  }

  Model model;
  Tensors weights;
  float label_smoothing = 0;

 private:
  Tensor allocate(DType dtype, int64_t count) {
    return memory_.emplace_back(*device_.stream, dtype, count, "test").tensor();
  }

  const Device& device_;
  std::vector<Buffer> memory_;
  std::vector<Tensor> gradients_;
};

// Each tensor is held to its own size, or to `floor` if that is larger.
inline void expect_near(const Tensors& got, const Tensors& wanted, double tolerance,
                        double floor = 0) {
  EXPECT_EQ(got.size(), wanted.size());
  for (const auto& [name, values] : wanted) {
    ASSERT_TRUE(got.contains(name)) << name;
    EXPECT_LE(largest_difference(got.at(name), values),
              tolerance * std::max(largest_size(values), floor))
        << name;
  }
}

// Checks each tensor's gradient along its own signs, which no error of sign or size can survive.
inline void expect_gradients_match_differences(ModelRig& rig, const Batch& batch) {
  const RandomKey key(3);
  for (const auto& entry : rig.train(batch, key).gradients) {
    const std::vector<float>& gradient = entry.second;
    const double length = std::sqrt(gradient.size());
    double slope = 0;
    for (const float value : gradient) slope += std::abs(value) / length;
    const auto loss_at = [&](double distance) {
      std::vector<float> moved = rig.weights.at(entry.first);
      for (size_t i = 0; i < moved.size(); ++i) {
        if (gradient[i] != 0) moved[i] += std::copysign(1 / length, gradient[i]) * distance;
      }
      rig.set(entry.first, moved);
      return rig.train(batch, key).mean_loss();
    };
    constexpr double step = 4e-3;
    // The constant covers the rounding of two f32 losses, divided by the step.
    EXPECT_NEAR((loss_at(step) - loss_at(-step)) / (2 * step), slope, (3e-3 * slope) + 2e-3)
        << entry.first;
    rig.set(entry.first, rig.weights.at(entry.first));
  }
}

class OnEachDevice : public ::testing::TestWithParam<Hardware> {
 protected:
  void SetUp() override {
    if (GetParam() == Hardware::gpu && count_gpus() == 0) GTEST_SKIP() << "it needs a GPU";
    device_.emplace(GetParam());
  }
  const Device& device() const { return *device_; }

 private:
  std::optional<Device> device_;
};

}  // namespace lockstep::testing
