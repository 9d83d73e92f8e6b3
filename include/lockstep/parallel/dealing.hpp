// Deals a global batch to the ranks, so that their work is even.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace lockstep {

struct Deal {
  int rank = 0;
  int ranks = 1;
  int64_t micro_batch_size = 1;
  int64_t micro_batches = 1;  // The same on every rank; some may be empty.
};

// The same deal with micro-batches so small that `examples` need them all.
Deal spread_thin(Deal deal, int64_t examples);

// This rank's micro-batches of example ids. The ranks' micro-batches must have room for all ids.
std::vector<std::vector<int64_t>> deal_examples(std::span<const int64_t> ids,
                                                const std::function<int64_t(int64_t)>& cost_of,
                                                const Deal& deal);
// The same for every rank.
std::vector<std::vector<std::vector<int64_t>>> deal_to_all(
    std::span<const int64_t> ids, const std::function<int64_t(int64_t)>& cost_of, const Deal& deal);

}  // namespace lockstep
