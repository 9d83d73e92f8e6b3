#include "beams.hpp"

#include <algorithm>
#include <cmath>

#include "scores.hpp"

namespace lockstep {

Beams::Beams(Decoder& decoder, int first_slot, const Prompt& prompt, const SearchSettings& settings,
             std::vector<float>& scratch)
    : decoder_(decoder),
      options_(settings.options),
      first_slot_(first_slot),
      prompt_id_(prompt.id),
      source_(prompt.source),
      prompt_length_(std::ssize(prompt.tokens)),
      length_(prompt_length_),
      longest_(std::min(options_.longest(prompt_length_), settings.capacity + 1)),
      key_(RandomKey(options_.seed).child(prompt.id)),
      running_{{prompt.tokens}},
      scores_(scratch) {
  decoder.clear(first_slot);
  if (length_ >= longest_) give_up(Ending::length);
}

void Beams::list_unseen_tokens(std::vector<Continuation>& continuations) const {
  const bool is_first = length_ == prompt_length_;
  const int64_t unseen = is_first ? length_ : 1;
  for (const Beam& beam : running_) {
    continuations.push_back({first_slot_ + beam.slot, std::span(beam.tokens).last(unseen),
                             prompt_id_, source_.first(is_first ? source_.size() : 0)});
  }
}

// The best first. There are enough of them to fill every beam even if all EOS tokens are among
// them.
std::vector<Beams::Candidate> Beams::best_candidates(std::span<const float> logits) {
  const int64_t beams = options_.num_beams;
  const int64_t a_beam = beams == 1 || options_.opennmt
                             ? 1
                             : std::max<int64_t>(2, 1 + std::ssize(options_.eos_token_ids));
  const bool keeps_score = beams > 1 || options_.opennmt;
  const int64_t vocabulary = decoder_.vocabulary();
  std::vector<Candidate> best;
  for (int index = 0; index < running(); ++index) {
    const Beam& beam = running_[index];
    const std::span<const float> row = logits.subspan(index * vocabulary, vocabulary);
    scores_.assign(row.begin(), row.end());
    if (keeps_score) log_softmax(scores_);
    apply_penalties(scores_, beam.tokens, prompt_length_, options_);
    if (options_.do_sample) narrow_for_sampling(scores_, options_, a_beam);

    const RandomKey key = key_.child(length_).child(index);
    for (int32_t token = 0; token < vocabulary; ++token) {
      if (scores_[token] == banned) continue;
      const float score = scores_[token] + (keeps_score ? beam.score : 0);
      // The best scores under Gumbel noise are a draw from their softmax, without replacement.
      const float merit =
          options_.do_sample ? score - std::log(-std::log(key.uniform(token))) : score;
      if (std::ssize(best) == a_beam * beams) {
        if (merit <= best.back().merit) continue;
        best.pop_back();
      }
      best.insert(std::ranges::upper_bound(best, merit, std::greater(), &Candidate::merit),
                  {merit, score, index, token});
    }
  }
  return best;
}

void Beams::advance(std::span<const float> logits, std::span<const int32_t> attended) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    finished_.clear();
    return give_up(Ending::not_finite);
  }
  const std::vector<Candidate> candidates = best_candidates(logits);
  if (candidates.empty()) return give_up(Ending::no_token);

  ++length_;
  for (size_t i = 0; i < attended.size(); ++i) running_[i].attended.push_back(attended[i]);
  std::vector<Beam> next;
  for (int64_t place = 0; place < std::ssize(candidates); ++place) {
    const Candidate& candidate = candidates[place];
    if (length_ < longest_ && !is_eos(candidate.token)) {
      next.push_back(extended(candidate));
    } else if (place < options_.num_beams) {
      keep_finished(extended(candidate));
      leader_has_finished_ = leader_has_finished_ || place == 0;
    }
  }
  std::ranges::stable_sort(next, std::greater(), &Beam::score);
  next.resize(std::min(std::ssize(next), options_.num_beams));
  if (!next.empty() && !can_improve(next.front())) next.clear();
  move_to_own_slots(next);
  running_ = std::move(next);
}

Beams::Beam Beams::extended(const Candidate& candidate) const {
  Beam beam = running_[candidate.beam];
  beam.tokens.push_back(candidate.token);
  beam.score = candidate.score;
  return beam;
}

bool Beams::is_eos(int32_t token) const {
  return std::ranges::count(options_.eos_token_ids, token) > 0;
}

float Beams::penalized(float score, int64_t length) const {
  auto size = static_cast<double>(options_.opennmt ? length : length - prompt_length_);
  if (options_.opennmt && options_.opennmt->wu_penalty) size = (5 + size) / 6;
  return score / static_cast<float>(std::pow(size, options_.length_penalty));
}

void Beams::keep_finished(Beam beam) {
  beam.score = penalized(beam.score, length_);
  const auto place = std::ranges::upper_bound(finished_, beam.score, std::greater(), &Beam::score);
  finished_.insert(place, std::move(beam));
  if (std::ssize(finished_) > options_.num_beams) finished_.pop_back();
}

bool Beams::can_improve(const Beam& best) const {
  if (options_.opennmt) {
    return !leader_has_finished_ || std::ssize(finished_) < options_.opennmt->n_best;
  }
  if (std::ssize(finished_) < options_.num_beams) return true;
  if (options_.early_stopping == EarlyStopping::at_once) return false;
  const bool length_helps =
      options_.early_stopping == EarlyStopping::never && options_.length_penalty > 0;
  return penalized(best.score, length_helps ? longest_ : length_) > finished_.back().score;
}

// Each beam names its parent's slot. One child stays there; the others get a copy, in a slot whose
// beam has left no child.
void Beams::move_to_own_slots(std::vector<Beam>& beams) {
  std::vector<bool> taken(options_.num_beams);
  std::vector<Beam*> moving;
  for (Beam& beam : beams) {
    if (taken[beam.slot]) moving.push_back(&beam);
    taken[beam.slot] = true;
  }
  int vacant = 0;
  for (Beam* beam : moving) {
    while (taken[vacant]) ++vacant;
    decoder_.copy(first_slot_ + beam->slot, first_slot_ + vacant);
    beam->slot = vacant++;
  }
  std::ranges::sort(beams, {}, &Beam::slot);
}

void Beams::give_up(Ending ending) {
  if (finished_.empty()) {
    finished_.push_back(*std::ranges::max_element(running_, {}, &Beam::score));
    failure_ = ending;
  }
  running_.clear();
}

Generated Beams::result_of(const Beam& beam) const {
  return {{beam.tokens.begin() + prompt_length_, beam.tokens.end()},
          failure_.value_or(is_eos(beam.tokens.back()) ? Ending::eos : Ending::length),
          beam.attended,
          options_.opennmt ? beam.score : 0};
}

Generated Beams::result() const {
  Generated best = result_of(finished_.front());
  const int64_t wanted = options_.opennmt ? options_.opennmt->n_best : 1;
  for (int64_t place = 1; place < std::min(wanted, std::ssize(finished_)); ++place) {
    best.runners_up.push_back(result_of(finished_[place]));
  }
  return best;
}

}  // namespace lockstep
