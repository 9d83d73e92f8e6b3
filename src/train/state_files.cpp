#include "lockstep/train/state_files.hpp"

#include <map>

#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "lockstep/data/weight_files.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/train/seeds.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

constexpr int64_t staged_values = 1 << 20;
constexpr size_t names_shown = 8;

// `produce(first, values)` fills a host tensor with the values from element `first` on.
void fill(Stream& stream, const Shard& shard, const auto& produce) {
  const int64_t count = shard.values.count();
  std::vector<float> staging(std::min(count, staged_values));
  for (int64_t done = 0; done < count; done += staged_values) {
    const Range piece{done, std::min(count, done + staged_values)};
    const Tensor staged{staging.data(), shard.values.dtype, Space::host, 1, piece.size()};
    produce(shard.first + done, staged);
    stream.copy(staged, shard.values.slice(piece));
  }
}

void fill_from(const WeightSource& source, const std::string& name, Stream& stream,
               const Shard& shard) {
  fill(stream, shard, [&](int64_t first, const Tensor& into) { source.read(name, first, into); });
}

void fill_afresh(RandomKey key, Stream& stream, const Shard& shard) {
  std::vector<float> values;
  fill(stream, shard, [&](int64_t first, const Tensor& into) {
    values.resize(into.count());
    initialize(*shard.slot, key, first, values);
    convert(values.data(), DType::f32, into.data, into.dtype, into.count());
  });
}

std::unique_ptr<WeightSource> open_weights(const fs::path& path) {
  if (path.filename() == model_file_name) return open_checkpoint_weights(path.parent_path());
  return path.extension() == ".h5" ? open_tensor_file(path) : open_weight_files(path);
}

void load_shards(const RunContext& context, const fs::path& file, std::span<const Shard> shards) {
  context.worker.ranks.agree([&] {
    const std::unique_ptr<WeightSource> source = open_weights(file);
    std::map<std::string, std::vector<int64_t>> shapes;
    for (const TensorInfo& tensor : source->tensors()) shapes[tensor.name] = tensor.shape;
    for (const Shard& shard : shards) {
      if (shapes[shard.name] != shard.slot->shape) {
        throw InputError("{}: it has no {} of shape {}, so it is of another model or optimizer",
                         file.string(), shard.name, format_shape(shard.slot->shape));
      }
      fill_from(*source, shard.name, context.worker.launcher.stream(), shard);
    }
    if (shapes.size() > shards.size()) {
      throw InputError(
          "{}: it has {} tensors where {} are expected, so it is of another model or optimizer",
          file.string(), shapes.size(), shards.size());
    }
  });
}

// A folder of safetensors, or the verified model.h5 of one of our checkpoints.
fs::path locate_weights(const RunContext& context, const std::string& name, const HubOptions& hub) {
  const Communicator& ranks = context.worker.ranks;
  fs::path own = ranks.agree_on_root([&] {
    const fs::path file = fs::path(name) / model_file_name;
    return fs::exists(file) ? file.string() : "";
  });
  if (own.empty()) return locate_on_root(context, name, ModelFiles::weights, hub);
  verify_checkpoint_weights(ranks, name);
  return own;
}

void report_match(Log& log, const std::string& name, const WeightMatch& match) {
  log.info("weights: {} from {}", counted(std::ssize(match.stored_names), "tensor"), name);
  if (!match.fresh.empty()) {
    log.info("  new, and in need of training: {}", join(match.fresh, names_shown));
  }
  if (!match.unused.empty()) log.info("  unused: {}", join(match.unused, names_shown));
}

// Local. Fills every shard from the source, or afresh where that has no tensor for it.
WeightMatch fill_matching(const RunContext& context, const TrainOptions& options,
                          const Model& model, const WeightSource* source, const ModelState& state) {
  Stream& stream = context.worker.launcher.stream();
  WeightMatch match;
  if (source != nullptr)
    match = match_weights(model, *source, options.model.ignore_mismatched_sizes);
  for (const std::vector<Shard>& shards : {state.base_shards(), state.weight_shards()}) {
    for (const Shard& shard : shards) {
      const auto stored = match.stored_names.find(shard.slot->name);
      if (stored == match.stored_names.end()) {
        fill_afresh(weight_key(options), stream, shard);
      } else {
        fill_from(*source, stored->second, stream, shard);
      }
    }
  }
  return match;
}

// The same on all ranks, from the named model.
void load_base(const RunContext& context, const TrainOptions& options, const Model& model,
               const std::string& name, const ModelState& state) {
  const fs::path path = name.empty() ? fs::path() : locate_weights(context, name, options.hub);
  WeightMatch match;
  context.worker.ranks.agree([&] {
    const std::unique_ptr<WeightSource> source = name.empty() ? nullptr : open_weights(path);
    match = fill_matching(context, options, model, source.get(), state);
  });
  if (name.empty()) {
    context.log.info("weights: all new, since no --model_name_or_path is given");
  } else {
    report_match(context.log, name, match);
  }
}

}  // namespace

void load_initial_weights(const RunContext& context, const TrainOptions& options,
                          const Model& model, ModelState& state) {
  load_base(context, options, model, options.model.model_name_or_path, state);
  state.share_weights();
}

void load_initial_weights(const RunContext& context, const TrainOptions& options,
                          const ModelInputs& inputs, ModelState& state) {
  if (inputs.translator && (inputs.translator->is_new || inputs.translator->weights)) {
    context.worker.ranks.agree([&] {
      const auto source = given_weights(options, inputs, context.log);
      fill_matching(context, options, inputs.model, source.get(), state);
    });
    return state.share_weights();
  }
  const std::string& adapter = inputs.origins.adapter;
  if (adapter.empty()) return load_initial_weights(context, options, inputs.model, state);
  fs::path file = locate_weights(context, adapter, options.hub);
  if (file.filename() != model_file_name) file /= adapter_weights_name;
  load_saved_weights(context, options, inputs, file, state);
  context.log.info("adapter: {}", adapter);
}

void load_saved_weights(const RunContext& context, const TrainOptions& options,
                        const ModelInputs& inputs, const fs::path& file, ModelState& state) {
  if (inputs.tuning.lora_r > 0)
    load_base(context, options, inputs.model, inputs.origins.base, state);
  load_weights(context, file, state);
}

void load_weights(const RunContext& context, const fs::path& file, ModelState& state) {
  load_shards(context, file, state.weight_shards());
  state.share_weights();
}

void load_optimizer_state(const RunContext& context, const fs::path& file, ModelState& state) {
  load_shards(context, file, state.optimizer_shards());
  state.share_optimizer_state();
}

std::vector<TensorPart> as_parts(std::span<const Shard> shards, DType dtype) {
  std::vector<TensorPart> parts;
  parts.reserve(shards.size());
  for (const Shard& shard : shards) {
    const Tensor values = shard.is_copy ? shard.values.slice({}) : shard.values;
    parts.push_back(
        {{shard.name, shard.slot->shape, dtype}, shard.is_copy ? 0 : shard.first, values});
  }
  return parts;
}

}  // namespace lockstep
