// Whole runs on simulated GPUs against the CPU's.
#include <fmt/format.h>

#include "simulated_job.hpp"

namespace lockstep::testing {
namespace {

struct Case {
  Family family;
  Layout layout;
};

void PrintTo(const Case& test, std::ostream* out) {
  const Layout& layout = test.layout;
  *out << fmt::format("{}_{}_ranks_stage_{}_{}{}{}", test.family.name, layout.ranks, layout.stage,
                      layout.precision, layout.offload ? "_offload" : "",
                      layout.recompute ? "_recompute" : "");
  if (layout.pipeline > 1) *out << "_pipeline_" << layout.pipeline;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const Family& family : families()) {
    for (const int ranks : {1, 2, 3}) {
      for (const int stage : {0, 1, 2, 3}) {
        for (const char* precision : {"f32", "bf16", "fp16"}) {
          cases.push_back({family, {ranks, stage, precision, false}});
          cases.push_back({family, {ranks, stage, precision, true}});
        }
      }
    }
  }
  return cases;
}

// Among these layouts is every pair of a rank count, a stage, a precision and offloading or not.
// The first family of each task takes them all, and the others take turns.
std::vector<Case> covering_cases() {
  const std::vector<Layout> layouts{
      {2, 3, "f32", true},   {3, 2, "f32", false},       {3, 3, "bf16", false, true},
      {2, 1, "fp16", false}, {2, 2, "bf16", true},       {3, 0, "fp16", true},
      {1, 0, "bf16", false}, {1, 1, "f32", true},        {1, 2, "fp16", false, true},
      {1, 3, "fp16", true},  {2, 0, "f32", false, true}, {3, 1, "bf16", true}};
  constexpr size_t tasks = 3;
  std::vector<Case> cases;
  for (size_t index = 0; const Family& family : families()) {
    for (size_t i = 0; i < layouts.size(); ++i) {
      if (index < tasks || i == (index - tasks) % layouts.size())
        cases.push_back({family, layouts[i]});
    }
    ++index;
  }
  const auto add = [&](std::string_view name, const Layout& layout) {
    const std::vector<Family> all = families();
    cases.push_back({*std::ranges::find(all, name, &Family::name), layout});
  };
  add("Roberta", {.ranks = 3, .recompute = true, .pipeline = 3});
  add("Llama", {.ranks = 4, .stage = 1, .pipeline = 2});
  add("Llama", {.ranks = 2, .precision = "fp16", .pipeline = 2});
  add("T5", {.ranks = 3, .pipeline = 3});
  add("Translator", {.ranks = 3, .recompute = true, .pipeline = 3});
  add("Translator", {.ranks = 2, .stage = 3, .precision = "fp16", .offload = true});
  return cases;
}

class Training : public SimulatedJob, public ::testing::WithParamInterface<Case> {};

TEST_P(Training, GivesTheCpusResultsAndLoadsTheBest) {
  const auto& [family, layout] = GetParam();
  train_on_cpu(family, layout.precision);
  EXPECT_THAT(succeed(four_steps(family, layout), on_gpus(layout.ranks)),
              HasSubstr("Simulated GPU"));

  const Distance found = distance();
  const Distance allowed = allowed_in(layout.precision);
  EXPECT_LE(found.curves, allowed.curves);
  EXPECT_LE(found.weights, allowed.weights);
  EXPECT_LE(found.moves, allowed.moves);

  expect_intact("out");
  const bool adapter = fs::exists(at("out/adapter_model.safetensors"));
  EXPECT_EQ(weights(adapter ? "out/adapter_model.safetensors" : "out/model.safetensors"),
            weights("out/checkpoint-2/model.h5"));
}

INSTANTIATE_TEST_SUITE_P(, Training, ::testing::ValuesIn(covering_cases()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Full, Training, ::testing::ValuesIn(all_cases()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::testing
