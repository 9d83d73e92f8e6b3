// The searches of real models are compared with transformers' in tests/jobs/generate_test.cpp.
#include "lockstep/generate/search.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "lockstep/base/random.hpp"
#include "support/memory.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using Tokens = std::vector<int32_t>;
using Script = std::function<std::vector<float>(const Tokens&)>;

// Its logits follow from what a slot holds, so a token or a copy that is misplaced changes them.
class ScriptedDecoder final : public Decoder {
 public:
  ScriptedDecoder(Script script, int slots) : script_(std::move(script)), held_(slots) {}

  int64_t vocabulary() const override { return std::ssize(script_({0})); }
  int slots() const override { return static_cast<int>(held_.size()); }
  bool on_any_rank(bool mine) override { return mine || steps < steps_of_another_rank; }
  void clear(int slot) override { held_.at(slot).clear(); }
  void copy(int from, int to) override { held_.at(to) = held_.at(from); }

  std::span<const float> step(std::span<const Continuation> continuations) override {
    ++steps;
    logits_.clear();
    int previous = -1;
    for (const Continuation& continuation : continuations) {
      EXPECT_LT(std::exchange(previous, continuation.slot), continuation.slot);
      Tokens& held = held_.at(continuation.slot);
      held.insert(held.end(), continuation.tokens.begin(), continuation.tokens.end());
      fullest = std::max(fullest, std::ssize(held));
      for (const float logit : script_(held)) logits_.push_back(logit);
    }
    return logits_;
  }

  int steps = 0;
  int steps_of_another_rank = 0;
  int64_t fullest = 0;

 private:
  Script script_;
  std::vector<Tokens> held_;
  std::vector<float> logits_;
};

// The probabilities of what follows each token.
Script chain(const std::vector<std::vector<float>>& rows) {
  return [rows](const Tokens& held) {
    std::vector<float> logits;
    for (const float probability : rows[held.back()]) logits.push_back(std::log(probability));
    return logits;
  };
}

Script hashed(uint64_t seed, int vocabulary) {
  return [=](const Tokens& held) {
    RandomKey key(seed);
    for (const int32_t token : held) key = key.child(token);
    std::vector<float> logits(vocabulary);
    for (int token = 0; token < vocabulary; ++token) logits[token] = 2 * key.normal(token);
    return logits;
  };
}

Generated search_one(const Script& script, const Tokens& prompt, const SearchOptions& options) {
  ScriptedDecoder decoder(script, static_cast<int>(options.num_beams));
  return search(decoder, std::vector<Prompt>{{0, prompt}}, {options}).front();
}

// After 0, token 1 is the likeliest, but 2 leads to a likelier end, which is 3.
const Script detour = chain({{0.01F, 0.55F, 0.43F, 0.01F},
                             {0.3F, 0.2F, 0.1F, 0.4F},
                             {0.01F, 0.01F, 0.01F, 0.97F},
                             {0.25F, 0.25F, 0.25F, 0.25F}});

TEST(Search, BeamsFindWhatGreedyMisses) {
  EXPECT_EQ(search_one(detour, {0}, {.eos_token_ids = {3}}), (Generated{{1, 3}, Ending::eos}));
  EXPECT_EQ(search_one(detour, {0}, {.eos_token_ids = {3}, .num_beams = 2}),
            (Generated{{2, 3}, Ending::eos}));
}

TEST(Search, SaysWhetherTheLimitOnLengthEndedIt) {
  EXPECT_EQ(search_one(detour, {0}, {.eos_token_ids = {3}, .max_new_tokens = 1}),
            (Generated{{1}, Ending::length}));
  EXPECT_EQ(search_one(detour, {0}, {.eos_token_ids = {3}, .max_length = 3}).ending, Ending::eos);
  EXPECT_EQ(search_one(detour, {0, 3}, {.eos_token_ids = {3}, .max_length = 2}),
            (Generated{{}, Ending::length}));
}

TEST(Search, StopsWhenASlotIsFull) {
  ScriptedDecoder decoder(detour, 1);
  const auto results = search(decoder, std::vector<Prompt>{{0, {0, 0}}}, {.capacity = 4});
  EXPECT_THAT(results, ElementsAre(Generated{{1, 3, 0}, Ending::length}));
  EXPECT_EQ(decoder.fullest, 4);
}

TEST(Search, EndsWhereEveryTokenIsBanned) {
  EXPECT_EQ(search_one(detour, {0}, {.no_repeat_ngram_size = 1}),
            (Generated{{1, 3, 2}, Ending::no_token}));
}

TEST(Search, EndsAtALogitThatIsNotFinite) {
  const Script breaks = [](const Tokens& held) {
    return std::vector<float>{0, held.size() < 3 ? 1 : NAN};
  };
  for (const int64_t beams : {1, 2}) {
    EXPECT_EQ(search_one(breaks, {0}, {.num_beams = beams}),
              (Generated{{1, 1}, Ending::not_finite}));
  }
}

TEST(Search, KeepsSteppingUntilEveryRankIsDone) {
  for (const std::vector<Prompt>& prompts :
       {std::vector<Prompt>{}, std::vector<Prompt>{{0, {2}}}}) {
    ScriptedDecoder decoder(detour, static_cast<int>(prompts.size()));
    decoder.steps_of_another_rank = 30;
    EXPECT_EQ(search(decoder, prompts, {{.eos_token_ids = {3}}}).size(), prompts.size());
    EXPECT_EQ(decoder.steps, 30);
  }
}

TEST(Search, GivesAFreedSlotToTheNextPromptAtOnce) {
  ScriptedDecoder decoder(detour, 2);
  search(decoder, std::vector<Prompt>{{0, {0}}, {1, {2}}, {2, {2}}}, {{.eos_token_ids = {3}}});
  EXPECT_EQ(decoder.steps, 2);
}

TEST(Search, WithABeamForEverySequenceFindsTheLikeliest) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Script script = hashed(seed, 3);
    std::map<double, Tokens> by_probability;
    for (int code = 0; code < 81; ++code) {
      Tokens tokens{1};
      double probability = 1;
      for (const int token : {code % 3, code / 3 % 3, code / 9 % 3, code / 27}) {
        const std::vector<float> logits = script(tokens);
        probability *= std::exp(logits[token]) /
                       (std::exp(logits[0]) + std::exp(logits[1]) + std::exp(logits[2]));
        tokens.push_back(token);
      }
      by_probability[probability] = {tokens.begin() + 1, tokens.end()};
    }
    EXPECT_EQ(search_one(script, {1}, {.max_new_tokens = 4, .num_beams = 27}).tokens,
              by_probability.rbegin()->second);
  }
}

TEST(Search, APromptsResultDoesNotDependOnItsCompany) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const RandomKey key(seed);
    const SearchOptions options{.eos_token_ids = {2, 5},
                                .max_new_tokens = 9,
                                .num_beams = 1 + static_cast<int64_t>(seed % 3),
                                .do_sample = seed % 2 == 1,
                                .top_p = 0.9};
    std::vector<Prompt> prompts;
    prompts.reserve(7);
    for (int id = 0; id < 7; ++id) prompts.push_back({id, Tokens(1 + (key.bits(id) % 4), id)});
    const auto beams = static_cast<int>(options.num_beams);
    ScriptedDecoder wide(hashed(seed, 11), 3 * beams);
    const std::vector<Generated> together = search(wide, prompts, {options});
    for (const Prompt& prompt : prompts) {
      ScriptedDecoder narrow(hashed(seed, 11), beams);
      EXPECT_EQ(search(narrow, {&prompt, 1}, {options}).front(), together[prompt.id]) << seed;
    }
  }
}

TEST(Sampling, ChangesWithTheSeedAndWithThePromptsId) {
  std::set<Tokens> texts;
  for (const int64_t seed : {1, 2}) {
    ScriptedDecoder decoder(hashed(0, 30), 2);
    for (const Generated& result : search(decoder, std::vector<Prompt>{{0, {1}}, {1, {1}}},
                                          {{.do_sample = true, .seed = seed}})) {
      texts.insert(result.tokens);
    }
  }
  EXPECT_EQ(texts.size(), 4);
}

TEST(Sampling, TopKKeepsTiesAndTopPCutsThem) {
  const auto drawn = [](int64_t top_k, double top_p) {
    const Tokens tokens =
        search_one([](const Tokens&) { return std::vector<float>(4); }, {0},
                   {.max_length = 100, .do_sample = true, .top_k = top_k, .top_p = top_p})
            .tokens;
    return std::set(tokens.begin(), tokens.end()).size();
  };
  EXPECT_EQ(drawn(2, 1), 4);
  EXPECT_EQ(drawn(0, 0.6), 3);
  EXPECT_EQ(drawn(0, 0), 1);
}

// It takes no memory once it is made.
class FlatDecoder final : public Decoder {
 public:
  static constexpr int64_t row_bytes = 1 << 19;

  int64_t vocabulary() const override { return row_bytes / 4; }
  int slots() const override { return 32; }
  bool on_any_rank(bool mine) override { return mine; }
  void clear(int /*slot*/) override {}
  void copy(int /*from*/, int /*to*/) override {}
  std::span<const float> step(std::span<const Continuation> /*continuations*/) override {
    return logits_;
  }

 private:
  std::vector<float> logits_ = std::vector<float>(slots() * vocabulary(), 1);
};

// A memory plan counts the decoder's logits, and no copy of them.
TEST(SearchMemory, IsNotARowOfLogitsForEachPrompt) {
  FlatDecoder decoder;
  const std::vector<Prompt> prompts(decoder.slots(), {0, {0}});
  EXPECT_LT(extra_memory_of([&] { search(decoder, prompts, {{.max_new_tokens = 2}}); }),
            8 * FlatDecoder::row_bytes);
}

}  // namespace
}  // namespace lockstep::testing
