#include "scores.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace lockstep {
namespace {

double sum_of_exponentials(std::span<const float> scores, float highest) {
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - highest);
  return sum;
}

void penalize_repeats(std::span<float> scores, std::span<const int32_t> tokens, float penalty) {
  std::vector<bool> seen(scores.size());
  for (const int32_t token : tokens) {
    if (seen[token]) continue;
    seen[token] = true;
    scores[token] = scores[token] < 0 ? scores[token] * penalty : scores[token] / penalty;
  }
}

void ban_repeated_ngrams(std::span<float> scores, std::span<const int32_t> tokens, size_t size) {
  for (size_t begin = 0; begin + size <= tokens.size(); ++begin) {
    if (std::ranges::equal(tokens.subspan(begin, size - 1), tokens.last(size - 1))) {
      scores[tokens[begin + size - 1]] = banned;
    }
  }
}

// Keeps the tokens that tie with the k-th.
void keep_top_k(std::vector<float>& scores, int64_t k) {
  if (k >= std::ssize(scores)) return;
  std::ranges::nth_element(scores, scores.begin() + k - 1, std::greater());
  std::erase_if(scores, [lowest = scores[k - 1]](float score) { return score < lowest; });
}

// Drops the least likely tokens while their share of the probability is at most 1 - p.
void keep_top_p(std::vector<float>& scores, double p, int64_t fewest) {
  const float highest = scores.front();
  double allowance = (1 - p) * sum_of_exponentials(scores, highest);
  while (std::ssize(scores) > fewest) {
    allowance -= std::exp(scores.back() - highest);
    if (allowance < 0) return;
    scores.pop_back();
  }
}

void keep_min_p(std::vector<float>& scores, double p, int64_t fewest) {
  while (std::ssize(scores) > fewest && std::exp(scores.back() - scores.front()) < p) {
    scores.pop_back();
  }
}

}  // namespace

void log_softmax(std::span<float> scores) {
  const float highest = std::ranges::max(scores);
  const auto log_sum = static_cast<float>(std::log(sum_of_exponentials(scores, highest)));
  for (float& score : scores) score = (score - highest) - log_sum;
}

void apply_penalties(std::span<float> scores, std::span<const int32_t> tokens,
                     int64_t prompt_length, const SearchOptions& options) {
  if (options.repetition_penalty != 1) {
    penalize_repeats(scores, tokens, static_cast<float>(options.repetition_penalty));
  }
  if (options.no_repeat_ngram_size > 0) {
    ban_repeated_ngrams(scores, tokens, options.no_repeat_ngram_size);
  }
  for (const int32_t token : options.banned_tokens) scores[token] = banned;
  if (std::ssize(tokens) >= options.shortest(prompt_length)) return;
  for (const int32_t eos : options.eos_token_ids) {
    if (eos < std::ssize(scores)) scores[eos] = banned;
  }
}

void narrow_for_sampling(std::span<float> scores, const SearchOptions& options, int64_t fewest) {
  for (float& score : scores) score /= static_cast<float>(options.temperature);
  std::vector<float> kept(scores.begin(), scores.end());
  if (options.top_k > 0) keep_top_k(kept, std::max(options.top_k, fewest));
  if (options.top_p < 1 || options.min_p > 0) std::ranges::sort(kept, std::greater());
  if (options.top_p < 1) keep_top_p(kept, options.top_p, fewest);
  if (options.min_p > 0) keep_min_p(kept, options.min_p, fewest);

  // Where the cut falls among equal scores, as it often does in 16 bits, the low ids stay.
  const float lowest = std::ranges::min(kept);
  int64_t ties = std::ranges::count(kept, lowest);
  for (float& score : scores) {
    if (score < lowest || (score == lowest && --ties < 0)) score = banned;
  }
}

}  // namespace lockstep
