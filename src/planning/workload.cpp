#include "lockstep/planning/workload.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/base/heartbeat.hpp"

namespace lockstep {
namespace {

// Beyond this, dealing every step would hold up the start, and so long a run comes close to the
// worst case anyway.
constexpr int64_t most_examples_dealt = 1'000'000;

BatchSize size_of_batch(const Dataset& data, std::span<const int64_t> ids) {
  BatchSize size{.sequences = std::ssize(ids)};
  for (const int64_t id : ids) {
    size.tokens += data.tokens(id) - data.target_tokens(id);
    size.target_tokens += data.target_tokens(id);
  }
  return size;
}

void widen_for_deal(BatchSize& largest, const Dataset& data, std::span<const int64_t> ids,
                    const Deal& deal) {
  for (const auto& hand : deal_to_all(ids, [&](int64_t id) { return data.tokens(id); }, deal)) {
    for (const auto& micro_batch : hand) largest.widen_to(size_of_batch(data, micro_batch));
  }
  heartbeat();
}

// The longest sources together with the longest targets.
BatchSize worst_possible(const Dataset& data, std::span<const int64_t> ids, int64_t batch_size) {
  const int64_t sequences = std::min(batch_size, std::ssize(ids));
  const auto longest_together = [&](const auto& length_of) {
    std::vector<int64_t> lengths(ids.size());
    std::ranges::transform(ids, lengths.begin(), length_of);
    std::ranges::nth_element(lengths, lengths.begin() + sequences, std::greater());
    return std::accumulate(lengths.begin(), lengths.begin() + sequences, int64_t{0});
  };
  return {sequences,
          longest_together([&](int64_t id) { return data.tokens(id) - data.target_tokens(id); }),
          longest_together([&](int64_t id) { return data.target_tokens(id); })};
}

BatchSize largest_token_batch(const Workload& workload, const Deal& deal) {
  BatchSize largest;
  for (int64_t step = 1; step <= workload.steps; ++step) {
    const std::span<const int64_t> ids = workload.examples_of(step);
    largest.widen_to(
        worst_possible(*workload.train, ids, spread_thin(deal, std::ssize(ids)).micro_batch_size));
    heartbeat();
  }
  return largest;
}

bool reaches(const BatchSize& size, const BatchSize& bound) {
  return size.sequences == bound.sequences && size.tokens == bound.tokens &&
         size.target_tokens == bound.target_tokens;
}

std::vector<int32_t> even_offsets(int64_t tokens, int64_t sequences) {
  std::vector<int32_t> offsets{0};
  for (int64_t i = 1; i <= sequences; ++i)
    offsets.push_back(static_cast<int32_t>(tokens * i / sequences));
  return offsets;
}

}  // namespace

void BatchSize::widen_to(const BatchSize& other) {
  sequences = std::max(sequences, other.sequences);
  tokens = std::max(tokens, other.tokens);
  target_tokens = std::max(target_tokens, other.target_tokens);
}

BatchSize largest_training_batch(const Workload& workload, const Deal& deal) {
  const Dataset& data = *workload.train;
  if (workload.in_tokens) return largest_token_batch(workload, deal);
  std::vector<int64_t> all(data.size());
  std::iota(all.begin(), all.end(), 0);
  const BatchSize bound = worst_possible(data, all, deal.micro_batch_size);
  if (workload.steps > most_examples_dealt / workload.global_batch) return bound;
  BatchSize largest;
  for (int64_t step = 1; step <= workload.steps && !reaches(largest, bound); ++step) {
    widen_for_deal(largest, data, workload.examples_of(step), deal);
  }
  return largest;
}

BatchSize largest_evaluation_batch(const Dataset& data, const Deal& deal) {
  const int64_t global_batch = deal.micro_batch_size * deal.ranks;
  BatchSize largest;
  for (int64_t first = 0; first < data.size(); first += global_batch) {
    std::vector<int64_t> ids(std::min(global_batch, data.size() - first));
    std::iota(ids.begin(), ids.end(), first);
    widen_for_deal(largest, data, ids, deal);
  }
  return largest;
}

Batch blank_batch(const Model& model, const BatchSize& size) {
  if (size.tokens + size.target_tokens > INT32_MAX) {
    throw InputError("a micro-batch of {} tokens is too large; lower the batch size",
                     size.tokens + size.target_tokens);
  }
  Batch batch{.example_ids = std::vector<int64_t>(size.sequences),
              .offsets = even_offsets(size.tokens, size.sequences),
              .tokens = std::vector<int32_t>(size.tokens),
              .token_types = std::vector<int32_t>(size.tokens)};
  if (size.target_tokens > 0) {
    batch.target_offsets = even_offsets(size.target_tokens, size.sequences);
    batch.target_tokens.resize(size.target_tokens);
    batch.labels.resize(size.target_tokens);
  } else if (model.label_owner == LabelOwner::sequence) {
    batch.target_each_sequence();
    batch.labels.resize(size.sequences);
  } else {
    batch.labels.resize(model.label_owner == LabelOwner::token ? size.tokens : 2 * size.sequences);
  }
  return batch;
}

}  // namespace lockstep
