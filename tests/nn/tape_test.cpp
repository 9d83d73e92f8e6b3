#include <gmock/gmock.h>

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/nn/layers.hpp"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using Values = std::vector<float>;

Values values_of(const Tensor& tensor) {
  return {tensor.as<float>(), tensor.as<float>() + tensor.count()};
}

// One sequence of three tokens, on the host.
class TapeTest : public ::testing::Test {
 protected:
  Tensor put(const Values& values, int64_t rows = 1) {
    const Tensor tensor = arena_.take(DType::f32, rows, std::ssize(values) / rows);
    stream_->copy(host_view(values), tensor);
    return tensor;
  }

  void set_weights(const Values& values) {
    group.weights = put(values);
    group.gradients = put(Values(values.size()));
  }

  Var begin(const Values& input, bool training = true, int unit = 0) {
    pass_.begin(batch_, {.training = training});
    d_input = put(Values(input.size(), -99), 3);
    return tape.begin(unit, put(input, 3), d_input);
  }

 private:
  std::unique_ptr<Stream> stream_ = make_host_stream();
  std::unique_ptr<Launcher> launcher_ =
      make_host_launcher(*stream_, instruction_sets().back(), HostLoops::openmp);
  Arena arena_{*stream_, 1 << 20, "arena"};
  Pass pass_{*launcher_, arena_};
  Batch batch_{.example_ids = {0}, .offsets = {0, 3}, .tokens = {0, 0, 0}};

 protected:
  ParameterGroup group;
  Tape tape{pass_};
  Tensor d_input;
};

TEST_F(TapeTest, AFusedLinearKeepsASlotForEachNameAndAddsToTheirGradients) {
  const Linear linear(group, {"a", "b"}, 1, 1, 0);
  std::vector<std::string> names;
  names.reserve(group.slots.size());
  for (const Slot& slot : group.slots) names.push_back(slot.name);
  EXPECT_THAT(names, ElementsAre("a.weight", "b.weight", "a.bias", "b.bias"));
  set_weights({2, -1, 10, 20});
  for (const float passes : {1.0F, 2.0F}) {
    const Var y = linear(begin({1, 2, 3}));
    EXPECT_THAT(values_of(y.value), ElementsAre(12, 19, 14, 18, 16, 17));
    tape.backward(y, put({1, 0, 0, 1, 1, 1}, 3));
    EXPECT_THAT(values_of(d_input), ElementsAre(2, -1, 1));
    EXPECT_THAT(values_of(group.gradients),
                ElementsAre(4 * passes, 5 * passes, 2 * passes, 2 * passes));
  }
}

TEST_F(TapeTest, AnEmbeddingSumsRepeatedIdsAndDoesNotTrainItsPaddingRow) {
  const Embedding embedding(group, "words", 3, 1, {.zero_row = 1});
  set_weights({10, 20, 30});
  begin({0, 0, 0});
  const Var y = embedding(tape, std::array{2, 1, 2});
  embedding.add_to(y, std::array{0, 0, 1});
  EXPECT_THAT(values_of(y.value), ElementsAre(40, 30, 50));
  tape.backward(y, put({1, 2, 4}, 3));
  EXPECT_THAT(values_of(group.gradients), ElementsAre(3, 0, 5));
}

TEST_F(TapeTest, EachDropoutOfEachUnitHasAMaskOfItsOwn) {
  const Values ones(3000, 1);
  const Var x = begin(ones);
  const Values first = values_of(dropout(x, 0.75F).value);
  EXPECT_NEAR(std::ranges::count(first, 0.0F), 2250, 100);
  EXPECT_EQ(std::ranges::count(first, 0.0F) + std::ranges::count(first, 4.0F), 3000);
  EXPECT_NE(values_of(dropout(x, 0.75F).value), first);
  EXPECT_NE(values_of(dropout(begin(ones, true, 1), 0.75F).value), first);
  EXPECT_EQ(values_of(dropout(begin(ones), 0.75F).value), first);
  EXPECT_EQ(values_of(dropout(begin(ones, false), 0.75F).value), ones);
}

TEST_F(TapeTest, RefusesAnOutputThatDoesNotReachTheLoss) {
  const Var x = begin({1, 2, 3});
  dropout(x, 0.5F);
  EXPECT_THROW(tape.backward(dropout(x, 0.5F), put({1, 1, 1}, 3)), std::logic_error);
}

TEST_F(TapeTest, RefusesToOverwriteAnotherUsesShareOfAGradient) {
  const LayerNorm norm(group, "norm", 1, 1e-5F);
  set_weights({1, 0});
  const Var x = begin({1, 2, 3});
  EXPECT_THROW(tape.backward(norm(x, dropout(x, 0.5F), 0), put({1, 1, 1}, 3)), std::logic_error);
}

TEST_F(TapeTest, AProductThatFailsInsideAttentionsThreadsIsThrownToTheCaller) {
  // Heads of no size are the simplest operands that oneDNN refuses.
  EXPECT_THROW(attention(begin(Values(9)), {.heads = 2}), RunError);
}

}  // namespace
}  // namespace lockstep
