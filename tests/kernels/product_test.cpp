// Matrix products against three loops in f64.
#include "lockstep/kernels/product.hpp"

#include "harness.hpp"

namespace lockstep::testing {
namespace {

class Products : public KernelTest {
 protected:
  // The matrix starts `skew` elements into its buffer, as a slot of a parameter group may.
  Tensor matrix(Values values, DType type, int64_t rows, int64_t cols, int64_t skew) {
    values.insert(values.begin(), skew, 0);
    return put(values, type).slice({skew, std::ssize(values)}).shaped(rows, cols);
  }

  // Checks out [m, n] (+)= a [m, k] b [k, n], with the transposes and `add` of `product`.
  void check(Product product, int64_t m, int64_t n, int64_t k, DType out_type, int64_t skew = 0) {
    const bool ta = product.transpose_a;
    const bool tb = product.transpose_b;
    const Values a = random(m * k);
    const Values b = random(k * n);
    Values wanted = product.add ? random(m * n) : Values(m * n);
    product.a = matrix(a, dtype(), ta ? k : m, ta ? m : k, skew);
    product.b = matrix(b, dtype(), tb ? n : k, tb ? k : n, skew);
    product.out = matrix(product.add ? wanted : Values(m * n, NAN), out_type, m, n, skew);
    launcher().multiply(product);
    for (int64_t at = 0; at < m * n; ++at) {
      const int64_t i = at / n;
      const int64_t j = at % n;
      for (int64_t p = 0; p < k; ++p) {
        wanted[at] += a[ta ? (p * m) + i : (i * k) + p] * b[tb ? (j * k) + p : (p * n) + j];
      }
    }
    const double tolerance = 3 * (GetParam().tf32 ? unit() : unit_of(out_type));
    EXPECT_TRUE(near(get(product.out), wanted, tolerance))
        << m << " x " << n << " x " << k << " into " << name_of(out_type) << ", transposes " << ta
        << tb << ", add " << product.add;
  }

  void check_every_form(int64_t m, int64_t n, int64_t k, int64_t skew = 0) {
    for (int form = 0; form < 8; ++form) {
      const Product product{
          .transpose_a = (form & 1) != 0, .transpose_b = (form & 2) != 0, .add = (form & 4) != 0};
      check(product, m, n, k, dtype(), skew);
      if (dtype() != DType::f32) check(product, m, n, k, DType::f32, skew);
    }
  }
};

TEST_P(Products, MatchInEveryTranspositionWithAndWithoutAdding) {
  check_every_form(24, 16, 40);
  check_every_form(37, 2, 19);
  check_every_form(1, 29, 1);
}

TEST_P(Products, NeedNoAlignment) { check_every_form(24, 16, 40, 1); }

TEST_P(Products, SpanSeveralPanelsInEachDirection) {
  for (const Product& product :
       {Product{.transpose_b = true}, Product{.transpose_a = true, .add = true}}) {
    check(product, 1030, 3, 5, dtype());
    check(product, 3, 1030, 5, dtype());
    check(product, 5, 3, 2060, dtype());
  }
}

TEST_P(Products, MatchWhereRowsAreAPowerOfTwoApart) {
  check({}, 64, 512, 40, dtype());
  check({.transpose_a = true, .add = true}, 64, 1536, 40, dtype());
  if (dtype() == DType::f32) check({.transpose_a = true}, 64, 512, 1030, dtype());
}

TEST_P(Products, ScaleAndKeepToTheirColumnsOfWiderMatrices) {
  constexpr int64_t size = 9;
  const Values a = random(size * 11);
  const Values b = random(size * 12);
  for (int form = 0; form < 16; ++form) {
    const bool ta = (form & 1) != 0;
    const bool tb = (form & 2) != 0;
    const bool add = (form & 4) != 0;
    Values wanted = random(size * 13);
    const Tensor out = put(wanted, (form & 8) != 0 ? DType::f32 : dtype());
    const auto inside = [](const Tensor& wide) { return wide.slice({1, 2}).shaped(size, size); };
    launcher().multiply(
        {inside(put(a)), inside(put(b)), inside(out), ta, tb, add, 0.75F, 11, 12, 13});
    for (int64_t at = 0; at < size * size; ++at) {
      const int64_t i = at / size;
      const int64_t j = at % size;
      double& sum = wanted[1 + (i * 13) + j];
      if (!add) sum = 0;
      for (int64_t p = 0; p < size; ++p) {
        sum += 0.75 * a[1 + (ta ? (p * 11) + i : (i * 11) + p)] *
               b[1 + (tb ? (j * 12) + p : (p * 12) + j)];
      }
    }
    // TF32 rounds the factors, and among so few terms, large ones may all but cancel.
    EXPECT_TRUE(near(get(out), wanted, (GetParam().tf32 ? 8 : 3) * unit())) << "form " << form;
  }
}

TEST_P(Products, OverNoRowsAreZero) {
  check_every_form(3, 5, 0);
  check_every_form(0, 5, 3);
}

TEST_P(Products, RepeatBitForBit) {
  const Tensor a = put(random(int64_t{700} * 48)).shaped(700, 48);
  const auto squared = [&] {
    const Tensor out = blank(int64_t{48} * 48, DType::f32).shaped(48, 48);
    launcher().multiply({.a = a, .b = a, .out = out, .transpose_a = true});
    return get(out);
  };
  EXPECT_EQ(squared(), squared());
}

INSTANTIATE_TEST_SUITE_P(, Products, ::testing::ValuesIn(product_targets()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::testing
