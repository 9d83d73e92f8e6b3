#include <gtest/gtest.h>

#include <algorithm>

#include "lockstep/base/random.hpp"
#include "lockstep/parallel/dealing.hpp"
#include "lockstep/parallel/step_plan.hpp"

namespace lockstep {
namespace {

using Ids = std::vector<int64_t>;
using Kind = Action::Kind;

TEST(Dealing, GivesEachExampleOnceWithinTheRoomAndEvensTheWork) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    Deal deal{0, 1 + static_cast<int>(key.bits(0) % 6), 1 + (key.bits(1) % 5),
              1 + (key.bits(2) % 4)};
    const int64_t room = deal.ranks * deal.micro_batch_size * deal.micro_batches;
    Ids ids = key.permutation(200);
    ids.resize(seed % 2 == 0 ? room : key.bits(3) % room);
    const auto cost = [&](int64_t id) -> int64_t { return 1 + (key.child(id).bits(0) % 100); };

    Ids seen;
    Ids work(deal.ranks);
    for (; deal.rank < deal.ranks; ++deal.rank) {
      const std::vector<Ids> mine = deal_examples(ids, cost, deal);
      EXPECT_EQ(std::ssize(mine), deal.micro_batches);
      for (const Ids& batch : mine) {
        EXPECT_LE(std::ssize(batch), deal.micro_batch_size);
        seen.insert(seen.end(), batch.begin(), batch.end());
        for (const int64_t id : batch) work[deal.rank] += cost(id);
      }
    }
    EXPECT_TRUE(std::ranges::is_permutation(seen, ids));
    EXPECT_LE(std::ranges::max(work) - std::ranges::min(work), 100);  // The costliest example.
  }
}

TEST(Dealing, InALargeWorldEachRankLooksOnlyAtAPartOfTheBatch) {
  for (const int64_t examples : {5, 1999, 2000}) {
    const Ids ids = RandomKey(1).permutation(examples);
    int64_t looks = 0;
    const auto cost = [&](int64_t id) { return ++looks, id % 7; };
    const auto hands = deal_to_all(ids, cost, {0, 1000, 2, 1});
    Ids seen;
    for (const auto& hand : hands) seen.insert(seen.end(), hand[0].begin(), hand[0].end());
    EXPECT_TRUE(std::ranges::is_permutation(seen, ids));
    for (const int rank : {0, 255, 256, 999}) {
      looks = 0;
      EXPECT_EQ(deal_examples(ids, cost, {rank, 1000, 2, 1}), hands[rank]);
      EXPECT_LE(looks, 512);
    }
  }
}

TEST(Dealing, KeepsTheLongestExamplesApart) {
  const Ids ids{1, 2, 80, 90};
  const auto cost = [](int64_t id) { return id; };
  EXPECT_EQ(deal_examples(ids, cost, {0, 2, 2, 1}), (std::vector<Ids>{{90, 1}}));
  EXPECT_EQ(deal_examples(ids, cost, {0, 1, 2, 3}), (std::vector<Ids>{{90, 2}, {80, 1}, {}}));
}

TEST(Dealing, RefusesMoreExamplesThanThereIsRoomFor) {
  EXPECT_THROW(deal_examples(Ids{1, 2, 3}, [](int64_t id) { return id; }, {0, 2, 1, 1}),
               std::logic_error);
}

Model model_using(const std::vector<std::vector<int>>& groups_of_units, size_t groups) {
  Model model;
  while (model.groups.size() < groups) model.groups.push_back(std::make_unique<ParameterGroup>());
  for (const std::vector<int>& used : groups_of_units) model.units.push_back({nullptr, used});
  return model;
}

TEST(StepPlan, ReducesEachGroupRightAfterItsBackwardInTheLastMicroBatch) {
  const std::vector<Action> wanted{{Kind::begin, 0},    {Kind::forward, 0},  {Kind::forward, 1},
                                   {Kind::backward, 1}, {Kind::backward, 0}, {Kind::begin, 1},
                                   {Kind::forward, 0},  {Kind::forward, 1},  {Kind::backward, 1},
                                   {Kind::reduce, 1},   {Kind::backward, 0}, {Kind::reduce, 0}};
  EXPECT_EQ(plan_step(model_using({{0}, {1}}, 2), 2), wanted);
}

TEST(StepPlan, ReducesATiedGroupOnceAfterItsLastUse) {
  const std::vector<Action> wanted{{Kind::begin, 0},    {Kind::forward, 0},  {Kind::forward, 1},
                                   {Kind::forward, 2},  {Kind::backward, 2}, {Kind::reduce, 2},
                                   {Kind::backward, 1}, {Kind::reduce, 1},   {Kind::backward, 0},
                                   {Kind::reduce, 0}};
  EXPECT_EQ(plan_step(model_using({{0}, {1}, {0, 1, 2}}, 3), 1), wanted);
}

TEST(StepPlan, AtStageThreeGathersAUnitOnlyToRunItAndHasNoBackwardBelowWhatIsTrained) {
  const Model model = model_using({{0}, {1}, {2}}, 3);
  model.groups[0]->trainable = false;
  const std::vector<Action> wanted{
      {Kind::gather, 0},        {Kind::begin, 0},  {Kind::forward, 0},  {Kind::gather, 1},
      {Kind::forward, 1},       {Kind::gather, 2}, {Kind::forward, 2},  {Kind::backward, 2},
      {Kind::reduce_window, 2}, {Kind::gather, 1}, {Kind::backward, 1}, {Kind::reduce_window, 1}};
  EXPECT_EQ(plan_step(model, 1, {.stage = 3}), wanted);
}

TEST(StepPlan, WhenOverlappingExchangesBesideTheNeighbouringUnitInTheOtherWindow) {
  const std::vector<Action> wanted{
      {Kind::hand_over},           {Kind::gather, 0, 1}, {Kind::take_back},
      {Kind::hand_over},           {Kind::gather, 1, 0}, {Kind::begin, 0},
      {Kind::forward, 0, 1},       {Kind::take_back},    {Kind::forward, 1, 0},
      {Kind::hand_over},           {Kind::gather, 0, 1}, {Kind::backward, 1, 0},
      {Kind::take_back},           {Kind::hand_over},    {Kind::reduce_window, 1, 0},
      {Kind::backward, 0, 1},      {Kind::take_back},    {Kind::hand_over},
      {Kind::reduce_window, 0, 1}, {Kind::take_back}};
  EXPECT_EQ(plan_step(model_using({{0}, {1}}, 2), 1, {.stage = 3, .overlaps = true}), wanted);
}

TEST(StepPlan, APipelineStageFillsUpAndThenTakesOneForwardAndOneBackwardInTurn) {
  const Model model = model_using({{0}, {1}, {2}}, 3);
  const auto order_on = [&](int stage) {
    std::string order;
    for (const Action& action : plan_step(model, 4, {.pipeline = {{0, 1, 2}, stage}})) {
      if (action.kind == Kind::forward) order += "F" + std::to_string(action.runner);
      if (action.kind == Kind::backward) order += "B" + std::to_string(action.runner);
    }
    return order;
  };
  EXPECT_EQ(order_on(0), "F0F1F2B0F0B1B2B0");
  EXPECT_EQ(order_on(1), "F0F1B0F0B1F1B0B1");
  EXPECT_EQ(order_on(2), "F0B0F0B0F0B0F0B0");
}

}  // namespace
}  // namespace lockstep
