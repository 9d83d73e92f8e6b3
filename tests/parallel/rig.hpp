// What tests of whole models share: a device, batches, named tensors and a measure of difference.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/parallel/unit_runner.hpp"
#include "support/files.hpp"

namespace lockstep::testing {

using Tensors = std::map<std::string, std::vector<float>>;

// The models in tests/models/fixtures, written by tests/reference/make_model_fixtures.py.
inline constexpr std::array families{"roberta", "xlm-roberta", "bert", "distilbert"};
inline constexpr double parity_tolerance = 1e-4;

inline fs::path fixture_of(const std::string& family) {
  return source_path("tests/models/fixtures") / family;
}

inline Model fixture_model(const std::string& family, const std::string& overrides = "") {
  return build_model(ModelConfig(fixture_of(family), overrides));
}

inline std::string all_dropout(const std::string& family) {
  return family == "distilbert" ? "dropout=0.2,attention_dropout=0.3,qa_dropout=0.1"
                                : "hidden_dropout_prob=0.2,attention_probs_dropout_prob=0.3";
}

inline Tensors read_tensors(const fs::path& path) {
  const std::unique_ptr<WeightSource> source = open_safetensors(path);
  Tensors tensors;
  for (const TensorInfo& info : source->tensors()) {
    tensors[info.name].resize(info.count());
    source->read(info.name, 0, host_view(tensors[info.name]));
  }
  return tensors;
}

// Infinite if a value is NaN.
inline double largest_size(std::span<const float> values) {
  double largest = 0;
  for (const float value : values) {
    if (std::isnan(value)) return std::numeric_limits<double>::infinity();
    largest = std::max<double>(largest, std::abs(value));
  }
  return largest;
}

inline double largest_difference(std::vector<float> got, std::span<const float> wanted) {
  if (got.size() != wanted.size()) return std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < got.size(); ++i) got[i] -= wanted[i];
  return largest_size(got);
}

// The measure of all comparisons of tensors: the largest difference over the largest wanted size.
inline double relative_difference(const std::vector<float>& got, std::span<const float> wanted) {
  return largest_difference(got, wanted) / largest_size(wanted);
}

enum class Hardware : uint8_t { host, gpu };

inline void PrintTo(Hardware hardware, std::ostream* out) {
  *out << (hardware == Hardware::gpu ? "Gpu" : "Host");
}

struct Device {
  explicit Device(Hardware hardware, int ordinal = 0)
      : stream(hardware == Hardware::gpu ? make_cuda_stream(ordinal) : make_host_stream()),
        launcher(hardware == Hardware::gpu
                     ? make_cuda_launcher(*stream, /*tf32=*/false)
                     : make_host_launcher(*stream, instruction_sets().back(), HostLoops::openmp)) {}

  std::vector<float> fetch(const Tensor& tensor) const {
    std::vector<float> values(tensor.count());
    stream->copy(tensor, host_view(values));
    stream->synchronize();
    return values;
  }

  // `memory` is the groups' weights or their gradients.
  Tensors fetch(const Model& model, Tensor ParameterGroup::* memory) const {
    Tensors tensors;
    for (const auto& group : model.groups) {
      for (const Slot& slot : group->slots) {
        tensors[slot.name] = fetch(((*group).*memory).slice(slot.range));
      }
    }
    return tensors;
  }

  std::unique_ptr<Stream> stream;
  std::unique_ptr<Launcher> launcher;
};

// Sequences of random tokens and labels, whose ids count from 0.
inline Batch random_batch(const std::vector<int>& lengths, const ModelLimits& limits) {
  Batch batch;
  for (const int length : lengths) {
    const RandomKey key(batch.sequences());
    const auto below = [&](int64_t bound, int draw) {
      return static_cast<int32_t>(key.bits(draw) % std::max<int64_t>(bound, 1));
    };
    for (int i = 0; i < length; ++i) {
      batch.tokens.push_back(below(limits.vocabulary, 2 + (2 * i)));
      batch.token_types.push_back(below(limits.token_types, 3 + (2 * i)));
    }
    batch.labels.insert(batch.labels.end(), {below(length, 0), below(length, 1)});
    batch.offsets.push_back(batch.offsets.back() + length);
    batch.example_ids.push_back(batch.sequences());
  }
  return batch;
}

inline Batch pick(const Batch& all, std::span<const int64_t> ids) {
  Batch batch;
  for (const int64_t id : ids) {
    for (int32_t i = all.offsets[id]; i < all.offsets[id + 1]; ++i) {
      batch.tokens.push_back(all.tokens[i]);
      batch.token_types.push_back(all.token_types[i]);
    }
    batch.labels.insert(batch.labels.end(), {all.labels[2 * id], all.labels[(2 * id) + 1]});
    batch.offsets.push_back(static_cast<int32_t>(batch.tokens.size()));
    batch.example_ids.push_back(id);
  }
  return batch;
}

struct Derivatives {
  double loss = 0;
  Tensors gradients;
};

// The mean loss of one batch and its gradients, on one rank and with no executor.
inline Derivatives differentiate(const Device& device, Model& model, const Tensors& weights,
                                 const Batch& batch, RandomKey key) {
  Stream& stream = *device.stream;
  std::vector<Buffer> memory;
  for (const auto& group : model.groups) {
    group->weights = memory.emplace_back(stream, DType::f32, group->size(), "weights").tensor();
    group->gradients = memory.emplace_back(stream, DType::f32, group->size(), "gradients").tensor();
    for (const Slot& slot : group->slots) {
      stream.copy(host_view(weights.at(slot.name)), group->weights.slice(slot.range));
    }
  }
  const Buffer losses(stream, DType::f32, batch.sequences(), "losses");
  const float share = 1 / static_cast<float>(batch.sequences());
  const int units = static_cast<int>(model.units.size());
  UnitRunner runner(model, *device.launcher, dry_run(model, batch, true));
  runner.begin(batch, {true, key, share, losses.tensor()});
  for (int unit = 0; unit < units; ++unit) runner.forward(unit);
  for (int unit = units - 1; unit >= 0; --unit) runner.backward(unit);
  const std::vector<float> each = device.fetch(losses.tensor());
  return {std::accumulate(each.begin(), each.end(), 0.0) * share,
          device.fetch(model, &ParameterGroup::gradients)};
}

}  // namespace lockstep::testing
