// Attention and its gradients against their twin in f64.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "attention_twin.hpp"
#include "harness.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

struct Case {
  Ids query_lengths;
  Ids key_lengths = query_lengths;
  int heads = 2;
  int key_heads = heads;
  int head_size = 16;
  bool causal = false;
  float dropout = 0;
  int gap = 8;           // Elements before the heads in each row, which belong to someone else.
  double sharpness = 1;  // The deviation of the scores.
  int first_example = 0;
  int reach = 0;  // Of a bias.
  bool trains_bias = reach > 0;
};

Ids offsets_of(const Ids& lengths) {
  Ids offsets{0};
  for (const int32_t length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

int64_t sum_of(const Ids& lengths) { return offsets_of(lengths).back(); }

class Attending : public KernelTest {
 protected:
  AttentionInputs inputs(const Case& c) {
    const int64_t asked = sum_of(c.query_lengths) * c.heads * c.head_size;
    const int64_t offered = sum_of(c.key_lengths) * c.key_heads * c.head_size;
    return {random(asked), random(offered), random(offered), random(asked),
            random(c.reach > 0 ? ((2 * c.reach) + 1) * c.heads : 0)};
  }

  // What the launcher computes, and what its twin does if `twin` is given.
  AttentionResults run(const Case& c, const AttentionInputs& in, AttentionResults* twin = nullptr);

  void check(const Case& c) {
    AttentionResults wanted;
    const AttentionResults got = run(c, inputs(c), &wanted);
    // A score's rounding error grows with its size, and passes through the exponential.
    const double score_unit = GetParam().tf32 ? unit() : unit_of(DType::f32);
    const double tolerance = 8 * std::max(unit(), score_unit * c.sharpness);
    EXPECT_TRUE(near(got.out, wanted.out, tolerance));
    EXPECT_TRUE(near(got.log_sums, wanted.log_sums, 4 * score_unit));
    // A sharp softmax's gradient is a small difference, one side of which is the rounded `out`.
    const double slope_tolerance = (2 * tolerance) + (unit() * c.sharpness);
    EXPECT_TRUE(near(got.d_query, wanted.d_query, slope_tolerance));
    EXPECT_TRUE(near(got.d_key, wanted.d_key, slope_tolerance));
    EXPECT_TRUE(near(got.d_value, wanted.d_value, tolerance));
    if (c.trains_bias) {
      EXPECT_TRUE(near(got.d_bias, wanted.d_bias, 2 * slope_tolerance));
    }
  }

 private:
  // Rows of `width` values, each after a gap of NaN.
  Tensor spread(const Values& values, int64_t width, int gap) {
    Values rows;
    for (auto row = values.begin(); row != values.end(); row += width) {
      rows.insert(rows.end(), gap, NAN);
      rows.insert(rows.end(), row, row + width);
    }
    return put(rows).shaped(std::ssize(values) / width, width + gap);
  }

  Values collect(const Tensor& rows, int gap) {
    const Values all = get(rows);
    Values values;
    for (auto row = all.begin(); row != all.end(); row += rows.cols) {
      EXPECT_TRUE(std::all_of(row, row + gap, [](double x) { return std::isnan(x); }));
      values.insert(values.end(), row + gap, row + rows.cols);
    }
    return values;
  }
};

AttentionResults Attending::run(const Case& c, const AttentionInputs& in, AttentionResults* twin) {
  const Ids query_offsets = offsets_of(c.query_lengths);
  const Ids key_offsets = offsets_of(c.key_lengths);
  Ids examples;
  Ids positions;
  for (int i = 0; i < std::ssize(c.query_lengths); ++i) {
    examples.insert(examples.end(), c.query_lengths[i], c.first_example + i);
    for (int position = 0; position < c.query_lengths[i]; ++position) positions.push_back(position);
  }
  const DropoutPair mask = dropout(c.dropout, examples, positions);
  const auto by_query = [&](const Values& x) {
    return spread(x, int64_t{c.heads} * c.head_size, c.gap);
  };
  const auto by_key = [&](const Values& x) {
    return spread(x, int64_t{c.key_heads} * c.head_size, c.gap);
  };
  const auto heads_of = [&](const Tensor& rows) {
    return HeadRows{rows ? rows.slice({c.gap, c.gap}).data : nullptr, rows.cols};
  };
  const Tensor out = by_query(Values(in.query.size(), NAN));
  const Tensor d_query = by_query(Values(in.query.size(), NAN));
  const Tensor d_key = by_key(Values(in.key.size(), NAN));
  const Tensor d_value = by_key(Values(in.key.size(), NAN));
  const Tensor log_sums = blank(out.rows * c.heads, DType::f32);
  Attention attention{.dtype = dtype(),
                      .queries = {query_offsets, put_ids(query_offsets)},
                      .keys = {key_offsets, put_ids(key_offsets)},
                      .heads = c.heads,
                      .key_heads = c.key_heads,
                      .head_size = c.head_size,
                      .causal = c.causal,
                      .scale = static_cast<float>(c.sharpness / std::sqrt(c.head_size)),
                      .dropout = mask.device,
                      .query = heads_of(by_query(in.query)),
                      .key = heads_of(by_key(in.key)),
                      .value = heads_of(by_key(in.value)),
                      .out = heads_of(out),
                      .log_sums = log_sums.as<float>(),
                      .bias = {put(in.bias).data, c.reach}};
  const Tensor parts = put(
      Values(c.trains_bias ? BiasParts::count(attention.queries) * in.bias.size() : 0), DType::f32);
  launcher().attend(attention);
  launcher().attend_backward(attention,
                             {heads_of(by_query(in.d_out)), heads_of(d_query), heads_of(d_key),
                              heads_of(d_value), blank(log_sums.count(), DType::f32).as<float>(),
                              c.trains_bias ? parts.as<float>() : nullptr});
  attention.dropout = mask.host;
  if (twin != nullptr) *twin = attention_twin(attention, in);
  return {collect(out, c.gap),   get(log_sums),           collect(d_query, c.gap),
          collect(d_key, c.gap), collect(d_value, c.gap), sum_of_parts(get(parts), in.bias.size())};
}

TEST_P(Attending, MatchesOnSequencesThatSpanSeveralTiles) {
  check({.query_lengths = {1, 261, 64, 17}, .heads = 1, .head_size = 8});
  check({.query_lengths = {70, 33}, .head_size = 64, .gap = 0});
}

TEST_P(Attending, SeesOnlyEarlierKeysWhenCausal) {
  check({.query_lengths = {150, 1, 65}, .head_size = 8, .causal = true});
  check({.query_lengths = {1, 70, 5}, .key_lengths = {90, 135, 5}, .causal = true});
}

TEST_P(Attending, TakesQueriesAndKeysOfDifferentLengths) {
  check({.query_lengths = {3, 140, 20}, .key_lengths = {140, 3, 1}});
}

TEST_P(Attending, SharesAKeyHeadAmongAGroup) {
  check({.query_lengths = {67, 9}, .heads = 6, .key_heads = 2, .head_size = 8, .dropout = 0.2F});
  check({.query_lengths = {67, 9}, .heads = 3, .key_heads = 1, .head_size = 8, .causal = true});
}

TEST_P(Attending, MatchesWhenTheKeyHeadsAreTooFewForTheThreads) {
  check({.query_lengths = {140}, .heads = 8, .key_heads = 1, .head_size = 8, .dropout = 0.2F});
  check(
      {.query_lengths = {200, 0, 150}, .heads = 9, .key_heads = 1, .head_size = 8, .causal = true});
}

TEST_P(Attending, DropsTheSameWeightsForwardAndBackward) {
  check({.query_lengths = {135, 30}, .head_size = 8, .dropout = 0.3F});
  check({.query_lengths = {40}, .key_lengths = {77}, .causal = true, .dropout = 0.1F});
}

TEST_P(Attending, AddsABiasByDistanceAndSumsItsGradient) {
  check({.query_lengths = {1, 135, 0, 64, 17}, .head_size = 8, .dropout = 0.2F, .reach = 91});
  check({.query_lengths = {70, 3}, .heads = 4, .key_heads = 2, .head_size = 72, .reach = 1});
  check({.query_lengths = {131, 65}, .head_size = 8, .causal = true, .reach = 20});
  check({.query_lengths = {}, .reach = 3});
}

TEST_P(Attending, CountsDistancesFromTheLastKeyWhenKeysAreCached) {
  check({.query_lengths = {0, 1, 70}, .key_lengths = {9, 90, 135}, .causal = true, .reach = 40});
  check({.query_lengths = {5}, .key_lengths = {77}, .reach = 40, .trains_bias = false});
}

TEST_P(Attending, SumsTheGradientOfABiasToTheSameBitsOnEveryRun) {
  const Case biased{.query_lengths = {45, 150}, .head_size = 8, .reach = 30};
  const AttentionInputs in = inputs(biased);
  EXPECT_TRUE(run(biased, in) == run(biased, in));
}

TEST_P(Attending, TakesOddAndLargeHeadsAtAnyAlignment) {
  for (const int size : {1, 7, 20, 65, 80, 128}) {
    SCOPED_TRACE(size);
    check(
        {.query_lengths = {35, 2}, .head_size = size, .dropout = 0.1F, .gap = size == 20 ? 1 : 0});
  }
  check({.query_lengths = {70}, .heads = 1, .head_size = 128, .causal = true});
}

TEST_P(Attending, TakesScoresWhoseExponentialsOverflowF32) {
  check({.query_lengths = {100}, .sharpness = 40});
}

TEST_P(Attending, TakesEmptyBatchesAndSequences) {
  check({.query_lengths = {}});
  check({.query_lengths = {0, 0}});
  check({.query_lengths = {0}, .key_lengths = {5}});
  check({.query_lengths = {0, 9, 0, 4}, .key_lengths = {0, 9, 70, 4}});
}

TEST_P(Attending, GivesASequenceTheSameBitsInAnyBatchAndOnEveryRun) {
  const Case both{.query_lengths = {45, 150}, .dropout = 0.2F};
  const Case second{.query_lengths = {150}, .dropout = 0.2F, .first_example = 1};
  const auto tail = [](const Values& values) {
    return Values(values.begin() + (std::ssize(values) / 195 * 45), values.end());
  };
  const AttentionInputs in = inputs(both);
  const AttentionResults all = run(both, in);
  EXPECT_TRUE(run(both, in) == all);
  EXPECT_TRUE(run(second, {tail(in.query), tail(in.key), tail(in.value), tail(in.d_out)}) ==
              (AttentionResults{tail(all.out), tail(all.log_sums), tail(all.d_query),
                                tail(all.d_key), tail(all.d_value)}));
}

TEST_P(Attending, TakesHeadsAbove128OnTheHostAlone) {
  const Case wide{.query_lengths = {9}, .head_size = 136};
  EXPECT_THAT(input_error_of([&] { check(wide); }),
              ::testing::HasSubstr(GetParam().gpu ? "at most 128" : "(no error)"));
}

INSTANTIATE_TEST_SUITE_P(, Attending, ::testing::ValuesIn(product_targets()),
                         ::testing::PrintToStringParamName());

TEST(AttentionTwin, HasTheGradientsThatDifferencesGive) {
  const Ids queries{0, 2, 5};
  const Ids keys{0, 4, 7};
  const Ids ids{0, 1, 2, 3, 4};
  const Attention attention{.queries = {queries},
                            .keys = {keys},
                            .heads = 4,
                            .key_heads = 2,
                            .head_size = 3,
                            .causal = true,
                            .scale = 0.7F,
                            .dropout = {0.3F, RandomKey(1), ids.data(), ids.data()},
                            .bias = {.reach = 2}};
  const auto normals = [](int seed, int count) {
    Values values(count);
    for (int i = 0; i < count; ++i) values[i] = RandomKey(seed).normal(i);
    return values;
  };
  const AttentionInputs in{normals(1, 60), normals(2, 42), normals(3, 42), normals(4, 60),
                           normals(5, 20)};
  const auto differences = [&](Values AttentionInputs::* input) {
    const auto loss = [&](const Values& values) {
      AttentionInputs moved = in;
      moved.*input = values;
      const Values out = attention_twin(attention, moved).out;
      return std::inner_product(out.begin(), out.end(), in.d_out.begin(), 0.0);
    };
    return gradient_of(loss, in.*input);
  };
  const AttentionResults twin = attention_twin(attention, in);
  EXPECT_TRUE(near(twin.d_query, differences(&AttentionInputs::query), 1e-7));
  EXPECT_TRUE(near(twin.d_key, differences(&AttentionInputs::key), 1e-7));
  EXPECT_TRUE(near(twin.d_value, differences(&AttentionInputs::value), 1e-7));
  EXPECT_TRUE(near(twin.d_bias, differences(&AttentionInputs::bias), 1e-7));
}

}  // namespace
}  // namespace lockstep::testing
