#include "time_order.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace lockstep {

TimeOrder::TimeOrder(Pass& pass, Side side, bool reversed) : lengths_(pass.sequences(side)) {
  // Empty sequences have no rank, so the scratch, which has a value a token, holds the others.
  const std::span<int32_t> ranked = pass.order_scratch(side);
  auto end = ranked.begin();
  for (int32_t sequence = 0; sequence < starts(); ++sequence) {
    if (lengths_.length(sequence) > 0) *end++ = sequence;
    longest_ = std::max(longest_, lengths_.length(sequence));
  }
  std::sort(ranked.begin(), end, [&](int32_t a, int32_t b) {
    return std::pair(-lengths_.length(a), a) < std::pair(-lengths_.length(b), b);
  });
  sequences_ = pass.upload(ranked);

  const std::span<int32_t> values = pass.id_scratch(side);
  const auto upload_by_row = [&](const auto& value_of) {
    int time = 0;
    each_step([&](const TimeStep& step) {
      for (int64_t rank = 0; rank < step.rows.size(); ++rank) {
        const int32_t sequence = ranked[rank];
        const int position = reversed ? lengths_.length(sequence) - 1 - time : time;
        values[step.rows.begin + rank] =
            static_cast<int32_t>(value_of(sequence, position, step.before.begin + rank));
      }
      ++time;
    });
    return pass.upload(values);
  };
  tokens_ = upload_by_row([&](int32_t sequence, int position, int64_t) {
    return lengths_.offsets[sequence] + position;
  });
  previous_ = upload_by_row([](int32_t, int, int64_t before) { return before; });
  if (pass.settings().training) {
    examples_ = upload_by_row(
        [&](int32_t sequence, int, int64_t) { return pass.batch().example_ids[sequence]; });
    positions_ = upload_by_row([](int32_t, int position, int64_t) { return position; });
  }
  each_step([&](const TimeStep& step) {
    std::iota(values.begin(), values.begin() + step.rows.size(), step.after.begin);
  });
  last_ = pass.upload(values);
}

int64_t TimeOrder::running(int64_t time) const {
  int64_t count = 0;
  for (int64_t sequence = 0; sequence < starts(); ++sequence) {
    if (lengths_.length(sequence) > time) ++count;
  }
  return count;
}

TimeStep TimeOrder::step_at(int64_t time, int64_t first) const {
  const Range ranks{0, running(time)};
  return {ranks.shifted(first), ranks.shifted(time == 0 ? 0 : starts() + first - running(time - 1)),
          ranks.shifted(starts() + first)};
}

Dropout TimeOrder::dropout(Dropout of_tokens, int64_t first) const {
  if (of_tokens.probability == 0) return {};
  return {of_tokens.probability, of_tokens.key, examples_ + first, positions_ + first};
}

}  // namespace lockstep
