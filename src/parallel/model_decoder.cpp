#include "lockstep/parallel/model_decoder.hpp"

#include <array>

namespace lockstep {
namespace {

// Also points the cache at the continuations' slots.
Batch begin_step(std::span<const Continuation> continuations, KeyValueCache& cache) {
  Batch batch;
  std::vector<int> slots;
  const auto append = [](std::span<const int32_t> sequence, auto& tokens, auto& offsets) {
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    offsets.push_back(static_cast<int32_t>(tokens.size()));
  };
  for (const Continuation& continuation : continuations) {
    slots.push_back(continuation.slot);
    batch.example_ids.push_back(continuation.prompt_id);
    if (cache.growing_side() == Side::target) {
      append(continuation.source, batch.tokens, batch.offsets);
      append(continuation.tokens, batch.target_tokens, batch.target_offsets);
    } else {
      append(continuation.tokens, batch.tokens, batch.offsets);
    }
  }
  batch.token_types.resize(batch.tokens.size());
  cache.select(slots);
  return batch;
}

// A stage caches only its own layers. A decoder's are the units before the head, one in each.
CacheShape cache_of_stage(const Model& model, const PipelineStage& stage) {
  CacheShape shape = model.cache;
  if (stage.count() == 1 || shape.state > 0) return shape;
  const int64_t head = std::ssize(model.units) - 1;
  const Range units = stage.units(model);
  shape.layers = std::max<int64_t>(
      std::min(units.end, head) - std::max(units.begin, head - model.cache.layers), 0);
  return shape;
}

PipelineStage stage_of_worker(const Worker& worker) {
  return worker.pipeline != nullptr ? worker.pipeline->stage() : PipelineStage{};
}

}  // namespace

Capacity decoding_capacity(const Model& model, DType dtype, const DecoderSize& size,
                           const PipelineStage& stage) {
  const std::unique_ptr<Stream> stream = make_dry_stream();
  KeyValueCache cache(*stream, dtype, cache_of_stage(model, stage), size.slots, size.capacity,
                      size.source_capacity());
  const std::vector<int32_t> tokens(std::max(size.capacity, size.source_capacity()));
  const auto first_of = [&](const std::vector<int64_t>& lengths, int slot) {
    return std::span(tokens).first(slot < std::ssize(lengths) ? lengths[slot] : 1);
  };
  std::vector<Continuation> largest;
  largest.reserve(size.slots);
  for (int slot = 0; slot < size.slots; ++slot) {
    largest.push_back(
        {slot, first_of(size.prompt_lengths, slot), 0, first_of(size.source_lengths, slot)});
  }
  const Batch batch = begin_step(largest, cache);
  return {.pass = dry_run(model, batch, PassSettings{.cache = &cache}, false, stage),
          .sequences = size.slots};
}

int64_t cache_bytes(const Model& model, DType dtype, const DecoderSize& size,
                    const PipelineStage& stage) {
  const CacheShape shape = cache_of_stage(model, stage);
  const int64_t of_source = size.source_capacity() * shape.values_a_token();
  return size.slots * (shape.values_for(size.capacity) + of_source) *
         static_cast<int64_t>(size_of(dtype));
}

int64_t host_logits_bytes(const Model& model, DType dtype, const DecoderSize& size,
                          const PipelineStage& stage) {
  // Beside the floats there is the message that shares them, or else what they are widened from.
  size_t beside = dtype == DType::f32 ? 0 : size_of(dtype);
  if (stage.count() > 1) beside = sizeof(float);
  return size.slots * model.limits.vocabulary * static_cast<int64_t>(sizeof(float) + beside);
}

ModelDecoder::ModelDecoder(const Model& model, Executor& executor, const Worker& worker,
                           DType dtype, const DecoderSize& size)
    : executor_(executor),
      ranks_(worker.ranks),
      vocabulary_(model.limits.vocabulary),
      slots_(size.slots),
      cache_(worker.launcher.stream(), dtype,
             cache_of_stage(model, stage_of_worker(executor.worker())), size.slots, size.capacity,
             size.source_capacity()) {}

std::span<const float> ModelDecoder::step(std::span<const Continuation> continuations) {
  const Batch batch = begin_step(continuations, cache_);
  logits_ = std::vector<float>();  // Or two steps' logits would be held at once.
  logits_ = executor_.infer(batch, &cache_).values;
  cache_.advance(batch);
  const Worker& worker = executor_.worker();
  const bool is_whole = worker.replicas().size() == worker.ranks.size();
  attended_.resize(is_whole ? cache_.attended().count() : 0);
  if (!attended_.empty()) {
    worker.launcher.stream().copy(cache_.attended(), host_view(attended_));
    worker.launcher.stream().synchronize();
  }
  return logits_;
}

bool ModelDecoder::on_any_rank(bool mine) {
  std::array count{mine ? 1.0 : 0.0};
  ranks_.sum(count);
  return count[0] > 0;
}

}  // namespace lockstep
