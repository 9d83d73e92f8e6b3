#include "span_decoding.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

// NaN ranks lowest. Sorting by a key that may be NaN would be undefined.
float rank_of(float score) {
  return std::isnan(score) ? -std::numeric_limits<float>::infinity() : score;
}

struct Span {
  TokenSpan place;  // {0, 0} for no answer.
  float start_logit = 0;
  float end_logit = 0;

  float score() const { return start_logit + end_logit; }
};

// The positions with the highest logits in one column; of equal ones, the later comes first.
std::vector<int64_t> top_positions(const WindowLogits& window, int column, int64_t count) {
  std::vector<int64_t> positions(window.tokens.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto kept = positions.begin() + std::min(count, window.tokens.size());
  std::ranges::partial_sort(positions, kept, std::greater{}, [&](int64_t position) {
    return std::pair(rank_of(window.logits[(2 * position) + column]), position);
  });
  positions.erase(kept, positions.end());
  // The question and the special tokens compete for a place, but are never part of an answer.
  std::erase_if(positions, [&](int64_t at) { return window.tokens.sequence_ids[at] != 1; });
  return positions;
}

void add_spans(const WindowLogits& window, const QuestionAnsweringOptions& options,
               std::vector<Span>& spans) {
  const std::vector<int64_t> ends = top_positions(window, 1, options.n_best_size);
  for (const int64_t first : top_positions(window, 0, options.n_best_size)) {
    for (const int64_t last : ends) {
      if (last < first || last - first >= options.max_answer_length) continue;
      spans.push_back({{window.tokens.offsets[first].begin, window.tokens.offsets[last].end},
                       window.logits[2 * first],
                       window.logits[(2 * last) + 1]});
    }
  }
}

// Every window must agree that there is no answer, so the least sure one counts.
Span null_span(std::span<const WindowLogits> windows) {
  const auto least = std::ranges::min_element(windows, {}, [](const WindowLogits& window) {
    return rank_of(window.logits[0] + window.logits[1]);
  });
  return {{}, least->logits[0], least->logits[1]};
}

std::vector<Span> best_spans(std::span<const WindowLogits> windows,
                             const QuestionAnsweringOptions& options) {
  std::vector<Span> spans;
  for (const WindowLogits& window : windows) add_spans(window, options, spans);
  if (options.version_2_with_negative) spans.push_back(null_span(windows));
  std::ranges::stable_sort(spans, std::greater{},
                           [](const Span& span) { return rank_of(span.score()); });
  spans.resize(std::min(std::ssize(spans), options.n_best_size));
  if (options.version_2_with_negative &&
      std::ranges::find(spans, TokenSpan{}, &Span::place) == spans.end()) {
    spans.push_back(null_span(windows));
  }
  return spans;
}

void set_probabilities(std::vector<AnswerCandidate>& candidates) {
  float highest = -std::numeric_limits<float>::infinity();
  for (const auto& one : candidates) highest = std::max(highest, one.start_logit + one.end_logit);
  float sum = 0;
  for (auto& one : candidates) {
    one.probability = std::exp(rank_of(one.start_logit + one.end_logit) - highest);
    sum += one.probability;
  }
  for (auto& one : candidates) one.probability /= sum;
}

bool has_text(const AnswerCandidate& candidate) { return !candidate.text.empty(); }

}  // namespace

DecodedAnswer decode_answer(std::string_view context, std::span<const WindowLogits> windows,
                            const QuestionAnsweringOptions& options) {
  const std::u32string letters = decode_utf8(context);
  DecodedAnswer answer;
  for (const Span& span : best_spans(windows, options)) {
    const int32_t length = std::max(0, span.place.end - span.place.begin);
    answer.best.push_back(
        {encode_utf8(std::u32string_view(letters).substr(span.place.begin, length)),
         span.start_logit, span.end_logit});
  }
  if (std::ranges::none_of(answer.best, has_text) &&
      (answer.best.size() <= 1 || options.version_2_with_negative)) {
    answer.best.insert(answer.best.begin(), {.text = "empty"});
  }
  set_probabilities(answer.best);

  if (!options.version_2_with_negative) {
    answer.text = answer.best.front().text;
    return answer;
  }
  const AnswerCandidate& best = *std::ranges::find_if(answer.best, has_text);
  answer.null_odds = null_span(windows).score() - best.start_logit - best.end_logit;
  const bool abstains = answer.null_odds > static_cast<float>(options.null_score_diff_threshold);
  answer.text = abstains ? "" : best.text;
  return answer;
}

}  // namespace lockstep
