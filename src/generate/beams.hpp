// The search for one prompt. Greedy and plain sampled decoding are the case of one beam.
#pragma once

#include "lockstep/base/random.hpp"
#include "lockstep/generate/search.hpp"

namespace lockstep {

class Beams {
 public:
  // Takes the decoder's num_beams slots from `first_slot` on. The prompt must outlive it.
  // `scratch` grows to a row of logits. All of a search's prompts share it, to save that memory.
  Beams(Decoder& decoder, int first_slot, const Prompt& prompt, const SearchSettings& settings,
        std::vector<float>& scratch);

  // 0 once the search is over.
  int64_t running() const { return std::ssize(running_); }
  // One continuation a running beam. They are valid until advance().
  void list_unseen_tokens(std::vector<Continuation>& continuations) const;
  // logits: [running, vocabulary]. attended: [running], or empty.
  void advance(std::span<const float> logits, std::span<const int32_t> attended);
  Generated result() const;

 private:
  struct Beam {
    std::vector<int32_t> tokens;  // With the prompt.
    float score = 0;              // The sum of log-probabilities; once finished, length-penalized.
    int slot = 0;                 // Counted from the first slot.
    std::vector<int32_t> attended;
  };
  struct Candidate {
    float merit;  // The score, plus noise when sampling.
    float score;
    int beam;
    int32_t token;
  };

  std::vector<Candidate> best_candidates(std::span<const float> logits);
  Beam extended(const Candidate& candidate) const;
  bool is_eos(int32_t token) const;
  float penalized(float score, int64_t length) const;
  void keep_finished(Beam beam);
  bool can_improve(const Beam& best) const;
  void move_to_own_slots(std::vector<Beam>& beams);
  void give_up(Ending ending);
  Generated result_of(const Beam& beam) const;

  Decoder& decoder_;
  const SearchOptions& options_;
  int first_slot_;
  int64_t prompt_id_;
  std::span<const int32_t> source_;
  int64_t prompt_length_;
  int64_t length_;  // Of every running beam.
  int64_t longest_;
  RandomKey key_;
  std::vector<Beam> running_;   // By rising slot.
  std::vector<Beam> finished_;  // The best first.
  bool leader_has_finished_ = false;
  std::optional<Ending> failure_;
  std::vector<float>& scores_;
};

}  // namespace lockstep
