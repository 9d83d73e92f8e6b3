#include "lockstep/parallel/dealing.hpp"

#include <algorithm>
#include <queue>
#include <stdexcept>
#include <tuple>

#include "lockstep/base/range.hpp"

namespace lockstep {
namespace {

using Ids = std::vector<int64_t>;

// The costliest example left goes to the rank with the least work that has room for it.
std::vector<Ids> hands_of_ranks(std::span<const int64_t> ids,
                                const std::function<int64_t(int64_t)>& cost_of, const Deal& deal) {
  const int64_t room = deal.micro_batch_size * deal.micro_batches;
  if (std::ssize(ids) > room * deal.ranks) throw std::logic_error("a global batch does not fit");
  std::vector<std::pair<int64_t, int64_t>> by_cost;
  by_cost.reserve(ids.size());
  for (const int64_t id : ids) by_cost.emplace_back(cost_of(id), id);
  std::ranges::sort(by_cost, std::greater());

  using Hand = std::tuple<int64_t, int, int64_t>;  // work, rank, examples
  std::priority_queue<Hand, std::vector<Hand>, std::greater<>> hands;
  for (int rank = 0; rank < deal.ranks; ++rank) hands.emplace(0, rank, 0);
  std::vector<Ids> dealt(deal.ranks);
  for (const auto& [cost, id] : by_cost) {
    const auto [work, rank, examples] = hands.top();
    hands.pop();
    dealt[rank].push_back(id);
    if (examples + 1 < room) hands.emplace(work + cost, rank, examples + 1);
  }
  return dealt;
}

// Ranks even out their work within tables of so many, so that dealing does not grow with the world.
constexpr int ranks_at_a_table = 256;

// The hands of the table whose first rank is `first`.
std::vector<Ids> hands_at_table(int first, std::span<const int64_t> ids,
                                const std::function<int64_t(int64_t)>& cost_of, Deal deal) {
  const int end = std::min(deal.ranks, first + ranks_at_a_table);
  const Range share{std::ssize(ids) * first / deal.ranks, std::ssize(ids) * end / deal.ranks};
  deal.ranks = end - first;
  return hands_of_ranks(ids.subspan(share.begin, share.size()), cost_of, deal);
}

// Taking turns keeps the longest examples out of one micro-batch, which would set the peak memory.
std::vector<Ids> micro_batches_of(const Ids& mine, const Deal& deal) {
  std::vector<std::vector<int64_t>> micro_batches(deal.micro_batches);
  const int64_t used = ceil_div(std::ssize(mine), deal.micro_batch_size);
  for (int64_t i = 0; i < std::ssize(mine); ++i) micro_batches[i % used].push_back(mine[i]);
  return micro_batches;
}

}  // namespace

Deal spread_thin(Deal deal, int64_t examples) {
  deal.micro_batch_size = std::max<int64_t>(1, ceil_div(examples, deal.micro_batches * deal.ranks));
  return deal;
}

std::vector<Ids> deal_examples(std::span<const int64_t> ids,
                               const std::function<int64_t(int64_t)>& cost_of, const Deal& deal) {
  const int seat = deal.rank % ranks_at_a_table;
  return micro_batches_of(hands_at_table(deal.rank - seat, ids, cost_of, deal)[seat], deal);
}

std::vector<std::vector<Ids>> deal_to_all(std::span<const int64_t> ids,
                                          const std::function<int64_t(int64_t)>& cost_of,
                                          const Deal& deal) {
  std::vector<std::vector<Ids>> dealt;
  for (int first = 0; first < deal.ranks; first += ranks_at_a_table) {
    for (const Ids& hand : hands_at_table(first, ids, cost_of, deal)) {
      dealt.push_back(micro_batches_of(hand, deal));
    }
  }
  return dealt;
}

}  // namespace lockstep
