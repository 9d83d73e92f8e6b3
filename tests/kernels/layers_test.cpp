// The kernels that layers are made of, against their definitions in f64.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "harness.hpp"
#include "lockstep/kernels/kernel.hpp"

namespace lockstep::testing {
namespace {

double activation_of(Activation kind, double x) {
  using std::numbers::pi;
  switch (kind) {
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / pi) * (x + (0.044715 * x * x * x)))) / 2;
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::tanh:
      return std::tanh(x);
    default:
      return x;
  }
}

Values normalized(Values row, double epsilon) {
  const auto count = static_cast<double>(row.size());
  const double mean = std::accumulate(row.begin(), row.end(), 0.0) / count;
  double variance = 0;
  for (const double value : row) variance += (value - mean) * (value - mean) / count;
  for (double& value : row) value = (value - mean) / std::sqrt(variance + epsilon);
  return row;
}

class Layers : public KernelTest {
 protected:
  Values dropped(const Values& values, int cols, const Dropout& mask) {
    const Tensor in = put(values);
    const Tensor out = blank(in.count());
    launch([&]<class T>(T) {
      return ApplyDropout<T>{in.count() / cols, cols, in.as<T>(), out.as<T>(), mask};
    });
    return get(out);
  }

  void check_norm(int rows, int cols, bool with_residual);
};

TEST_P(Layers, ActivationsAndTheirSlopesFollowTheirDefinitions) {
  constexpr int rows = 19;
  constexpr int cols = 301;
  Values x = random(int64_t{rows} * cols, 2);
  x[0] = 96;
  x[1] = -96;
  const Values bias = random(cols);
  const Tensor biases = put(bias);
  for (const Activation kind : {Activation::none, Activation::relu, Activation::gelu,
                                Activation::gelu_tanh, Activation::silu, Activation::tanh}) {
    SCOPED_TRACE(static_cast<int>(kind));
    Values wanted;
    Values wanted_slopes;
    for (size_t i = 0; i < x.size(); ++i) {
      const double z = x[i] + bias[i % cols];
      wanted.push_back(activation_of(kind, z));
      // From the left, since ReLU's slope at 0 is 0.
      wanted_slopes.push_back((wanted.back() - activation_of(kind, z - 1e-7)) / 1e-7);
    }
    for (const Tensor& slopes : {Tensor{}, blank(std::ssize(x))}) {
      const Tensor values = put(x);
      launch([&]<class T>(T) {
        return BiasActivation<T>{rows, cols, values.as<T>(), biases.as<T>(), kind, slopes.as<T>()};
      });
      EXPECT_TRUE(near(get(values), wanted, unit()));
      EXPECT_TRUE(!slopes || near(get(slopes), wanted_slopes, unit()));
    }
  }
}

TEST_P(Layers, MultipliesInPlace) {
  constexpr int count = 17001;
  Values wanted = random(count);
  const Values factor = random(count);
  const Tensor values = put(wanted);
  const Tensor factors = put(factor);
  launch([&]<class T>(T) { return MultiplyInPlace<T>{count, values.as<T>(), factors.as<T>()}; });
  for (int i = 0; i < count; ++i) wanted[i] *= factor[i];
  EXPECT_TRUE(near(get(values), wanted, unit()));
}

TEST_P(Layers, ColumnSumsAreAddedToTheGradient) {
  for (const Tiles tiles : {Tiles{0, 5}, Tiles{1, 1}, Tiles{32, 256}, Tiles{77, 301}, {700, 3}}) {
    const Values a = random(tiles.rows * tiles.cols);
    const Values b = random(tiles.rows * tiles.cols);
    const Tensor as = put(a);
    const Tensor bs = put(b);
    for (const bool weighted : {false, true}) {
      Values wanted = random(tiles.cols);
      const Tensor total = put(wanted, DType::f32);
      auto* const partials = blank(tiles.blocks() * tiles.cols, DType::f32).as<float>();
      launch([&]<class T>(T) -> Kernel {
        if (!weighted) return {PartialColumnSums<T>{tiles.count(), tiles, as.as<T>(), partials}};
        return {PartialGainSums<T>{tiles.count(), tiles, as.as<T>(), bs.as<T>(), partials}};
      });
      launcher().launch({AddPartials{tiles.cols, tiles.blocks(), partials, total.as<float>()}});
      for (size_t i = 0; i < a.size(); ++i) wanted[i % tiles.cols] += a[i] * (weighted ? b[i] : 1);
      EXPECT_TRUE(near(get(total), wanted, unit_of(DType::f32))) << tiles.rows << " rows";
    }
  }
}

void Layers::check_norm(int rows, int cols, bool with_residual) {
  constexpr float epsilon = 0.01F;
  const int64_t count = int64_t{rows} * cols;
  const Values x = random(count, 2, 1);
  const Values skip = with_residual ? random(count) : Values(count);
  const Values gain = random(cols, 0.3, 1);
  const Values shift = random(cols);
  const Values d_out = random(count);
  const DropoutPair mask = dropout(with_residual ? 0.25F : 0, rows);

  const Tensor values = put(x);
  const Tensor residual = with_residual ? put(skip) : Tensor{};
  const Tensor gains = put(gain);
  const Tensor out = blank(count);
  const Tensor d_values = blank(count);
  const Tensor d_residual = with_residual ? blank(count) : Tensor{};
  auto* const inverses = blank(rows, DType::f32).as<float>();
  launch([&]<class T>(T) {
    return NormForward<T>{rows,        cols,          values.as<T>(),     residual.as<T>(),
                          mask.device, gains.as<T>(), put(shift).as<T>(), epsilon,
                          out.as<T>(), inverses};
  });
  launch([&]<class T>(T) {
    return NormBackward<T>{
        rows,          cols,        put(d_out).as<T>(), values.as<T>(),    inverses,
        gains.as<T>(), mask.device, d_values.as<T>(),   d_residual.as<T>()};
  });

  Values wanted_out;
  Values wanted_d_values;
  Values wanted_d_residual;
  for (int row = 0; row < rows; ++row) {
    const RowMask keep = mask.host.row(row);
    const Values d_row = row_of(d_out, row, cols);
    Values z = row_of(skip, row, cols);
    for (int j = 0; j < cols; ++j) z[j] += x[(row * cols) + j] * keep(j);
    const auto loss = [&](const Values& input) {
      const Values normal = normalized(input, epsilon);
      double sum = 0;
      for (int j = 0; j < cols; ++j) sum += d_row[j] * gain[j] * normal[j];
      return sum;
    };
    const Values normal = normalized(z, epsilon);
    const Values d_z = gradient_of(loss, z);
    for (int j = 0; j < cols; ++j) {
      wanted_out.push_back((normal[j] * gain[j]) + shift[j]);
      wanted_d_values.push_back(d_z[j] * keep(j));
      wanted_d_residual.push_back(d_z[j]);
    }
  }
  EXPECT_TRUE(near(get(out), wanted_out, 3 * unit()));
  EXPECT_TRUE(near(get(d_values), wanted_d_values, 3 * unit()));
  EXPECT_TRUE(!with_residual || near(get(d_residual), wanted_d_residual, 3 * unit()));
}

TEST_P(Layers, NormAndItsGradientFollowTheDefinition) {
  check_norm(0, 8, false);
  check_norm(35, 13, false);
  check_norm(2, 261, false);
}

TEST_P(Layers, NormDropsItsInputAndAddsTheResidualFirst) {
  check_norm(35, 13, true);
  check_norm(2, 261, true);
}

TEST_P(Layers, LookupSetsOrAddsTheRowsOfATable) {
  constexpr int cols = 133;
  const Ids ids{4, 0, 4, 6, 1};
  const Values table = random(int64_t{7} * cols);
  for (const bool add : {false, true}) {
    Values wanted = add ? random(std::ssize(ids) * cols) : Values(ids.size() * cols);
    const Tensor out = add ? put(wanted) : blank(std::ssize(wanted));
    launch([&]<class T>(T) {
      return Lookup<T>{std::ssize(ids), cols, put(table).as<T>(), put_ids(ids), out.as<T>(), add};
    });
    for (int i = 0; i < std::ssize(wanted); ++i) {
      wanted[i] += table[(ids[i / cols] * cols) + (i % cols)];
    }
    EXPECT_TRUE(near(get(out), wanted, unit()));
  }
}

TEST_P(Layers, LookupGradientsReachEveryRowButThePaddingOne) {
  constexpr int tokens = 333;
  constexpr int cols = 133;
  constexpr int entries = 40;
  constexpr int padding = 3;
  Ids ids(tokens);  // Half are one id, whose run spans several pieces.
  for (int i = 0; i < tokens; ++i) ids[i] = i % 2 == 0 ? 7 : (i / 2 * 11) % (entries - 1);
  Ids order(tokens);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int32_t token) { return ids[token]; });
  const SortedIds sorted{tokens, put_ids(ids), put_ids(order)};
  const Values d_out = random(int64_t{tokens} * cols);
  Values wanted = random(int64_t{entries} * cols);
  const Tensor d_table = put(wanted, DType::f32);
  auto* const pieces = blank(std::ssize(d_out), DType::f32).as<float>();

  launch([&]<class T>(T) {
    return SumLookupPieces<T>{tokens, cols, sorted, put(d_out).as<T>(), pieces};
  });
  launcher().launch({AddLookupPieces{tokens, cols, sorted, pieces, padding, d_table.as<float>()}});

  for (int i = 0; i < tokens * cols; ++i) {
    if (ids[i / cols] != padding) wanted[(ids[i / cols] * cols) + (i % cols)] += d_out[i];
  }
  EXPECT_TRUE(near(get(d_table), wanted, 2 * unit_of(DType::f32)));
}

TEST_P(Layers, SpanLossIsTheMeanCrossEntropyOfStartAndEnd) {
  const Ids offsets{0, 1, 8, 149};
  const Ids labels{0, 0, 2, 6, 140, 17};
  constexpr float weight = 0.25F;
  const Values logits = random(int64_t{2} * offsets.back(), 3, -100);
  const auto losses_of = [&](const Values& scores) {
    Values losses(3);
    for (int i = 0; i < 6; ++i) {
      const int row = i / 2;
      const int side = i % 2;
      double total = 0;
      for (int t = offsets[row]; t < offsets[row + 1]; ++t) total += std::exp(scores[2 * t + side]);
      losses[row] += (std::log(total) - scores[(2 * (offsets[row] + labels[i])) + side]) / 2;
    }
    return losses;
  };
  const auto weighted = [&](const Values& scores) {
    const Values losses = losses_of(scores);
    return weight * std::accumulate(losses.begin(), losses.end(), 0.0);
  };
  for (const Tensor& d_logits : {Tensor{}, blank(std::ssize(logits))}) {
    const Tensor losses = blank(3, DType::f32);
    launch([&]<class T>(T) {
      return SpanLoss<T>{3,
                         put_ids(offsets),
                         put_ids(labels),
                         put(logits).as<T>(),
                         losses.as<float>(),
                         d_logits.as<T>(),
                         weight};
    });
    EXPECT_TRUE(near(get(losses), losses_of(logits), unit_of(DType::f32)));
    EXPECT_TRUE(!d_logits || near(get(d_logits), gradient_of(weighted, logits), unit()));
  }
}

TEST_P(Layers, DropoutKeepsItsShareScaledUp) {
  constexpr int rows = 100;
  constexpr int cols = 301;
  const Values x = random(int64_t{rows} * cols, 1, 10);
  const DropoutPair mask = dropout(0.1F, rows);
  const Values got = dropped(x, cols, mask.device);
  Values wanted = x;
  for (int i = 0; i < rows * cols; ++i) {
    wanted[i] = mask.host.row(i / cols)(i % cols) == 0 ? 0 : x[i] / 0.9;
  }
  EXPECT_TRUE(near(got, wanted, unit()));
  EXPECT_NEAR(std::ranges::count(got, 0.0), 0.1 * rows * cols, 4 * std::sqrt(0.09 * rows * cols));
  EXPECT_EQ(dropped(x, cols, {}), x);
}

TEST_P(Layers, ATokensMaskDoesNotDependOnItsPlaceInTheBatch) {
  constexpr int cols = 200;
  const auto masks = [&](const Ids& examples, const Ids& positions) {
    return dropped(Values(examples.size() * cols, 1), cols,
                   dropout(0.5F, examples, positions).device);
  };
  const Values together = masks({8, 8, 8, 3, 3}, {0, 1, 2, 0, 1});
  const Values alone = masks({3, 3}, {0, 1});
  EXPECT_EQ(row_of(together, 3, cols), row_of(alone, 0, cols));
  EXPECT_EQ(row_of(together, 4, cols), row_of(alone, 1, cols));
  EXPECT_NE(row_of(together, 0, cols), row_of(alone, 0, cols));
}

TEST_P(Layers, ARowsNormHasTheSameBitsInAnyBatchAndOnEveryRun) {
  constexpr int cols = 771;
  const Values x = random(int64_t{40} * cols);
  const Tensor gain = put(random(cols));
  const auto last_row = [&](int64_t rows) {
    const Tensor values = put({x.end() - (rows * cols), x.end()});
    const Tensor out = blank(values.count());
    launch([&]<class T>(T) {
      return NormForward<T>{rows,
                            cols,
                            values.as<T>(),
                            nullptr,
                            {},
                            gain.as<T>(),
                            gain.as<T>(),
                            1e-5F,
                            out.as<T>(),
                            blank(rows, DType::f32).as<float>()};
    });
    return row_of(get(out), rows - 1, cols);
  };
  EXPECT_EQ(last_row(40), last_row(40));
  EXPECT_EQ(last_row(40), last_row(1));
}

INSTANTIATE_TEST_SUITE_P(, Layers, ::testing::ValuesIn(typed_targets()),
                         ::testing::PrintToStringParamName());

// At one half, two independent masks agree in half of their places.
TEST(DropoutMasks, AreIndependentAcrossColumnsTokensExamplesHeadsAndSites) {
  constexpr int cols = 100000;
  const Ids examples{0, 0, 1};
  const Ids positions{0, 1, 0};
  const Dropout site{0.5F, RandomKey(1).child(0), examples.data(), positions.data()};
  Dropout next_site = site;
  next_site.key = RandomKey(1).child(1);
  const RowMask first = site.row(0);
  const auto agreement = [&](const RowMask& other, int shift) {
    int same = 0;
    for (int j = 0; j < cols; ++j) same += first(j) == other(j + shift) ? 1 : 0;
    return static_cast<double>(same) / cols;
  };
  const double allowed = 4 * 0.5 / std::sqrt(cols);
  for (const RowMask& other : {site.row(1), site.row(2), site.row(0, 1), next_site.row(0)}) {
    EXPECT_NEAR(agreement(other, 0), 0.5, allowed);
  }
  for (const int shift : {1, 2, 32, 768}) EXPECT_NEAR(agreement(first, shift), 0.5, allowed);
}

}  // namespace
}  // namespace lockstep::testing
