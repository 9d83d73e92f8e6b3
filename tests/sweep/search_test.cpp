// The sweep file, the searches and Hyperband. The fixture is from W&B's own library.
#include "lockstep/sweep/search.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "lockstep/base/json.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/sweep/trial_flags.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

using Objective = std::function<double(const std::vector<double>&)>;

SweepFile sweep_of(const std::string& text) {
  const ScratchFolder folder;
  return read_sweep_file(folder.write("sweep.yaml", text));
}

Json wandb_fixture() { return read_json(source_path("tests/sweep/fixtures/wandb.json")); }

// A trial is scored only once `side_by_side` - 1 later ones have started.
std::vector<Trial> search(const SweepFile& file, size_t count, uint64_t seed,
                          const Objective& objective = {}, size_t side_by_side = 1) {
  std::vector<Trial> trials;
  for (size_t turn = 0; turn + 1 < count + side_by_side; ++turn) {
    if (turn < count) {
      const auto point = next_point(file, trials, RandomKey(seed), [](auto&) { return true; });
      if (!point) break;
      trials.push_back({.point = *point, .values = values_at(file.parameters, *point)});
    }
    if (!objective || turn + 1 < side_by_side) continue;
    Trial& trial = trials[turn + 1 - side_by_side];
    std::vector<double> x;
    for (const auto& entry : trial.values) x.push_back(std::stod(entry.second));
    const double score = objective(x);
    trial.state = std::isnan(score) ? TrialState::diverged : TrialState::finished;
    if (!std::isnan(score)) trial.score = score;
  }
  return trials;
}

TEST(SweepFile, EveryDistributionHasWandbsQuantiles) {
  const Json fixture = wandb_fixture();
  for (const Json& known : fixture["distributions"]) {
    SCOPED_TRACE(known["parameter"].dump());
    const SweepFile file =
        sweep_of("method: random\nparameters:\n x: " + known["parameter"].dump());
    for (size_t i = 0; i < fixture["quantiles"].size(); ++i) {
      const Json value = Json::parse(file.parameters[0].value_at(fixture["quantiles"][i]));
      const Json& expected = known["values"][i];
      if (expected.is_number_float()) {
        EXPECT_NEAR(value, expected, 1e-10 * std::abs(expected.get<double>()));
      } else {
        EXPECT_EQ(value.dump(), expected.dump());
      }
    }
  }
}

TEST(SweepFile, ScalarsHaveTheTypesThatUsersMean) {
  const SweepFile file = sweep_of(
      "\xEF\xBB\xBFmethod: random\r\nparameters:\r\n"
      "  a: &range {min: 1e-5, max: 1, distribution: log_uniform_values}\r\n"
      "  b: {<<: *range, max: 100}\r\n"
      "  c: {values: [True, no, '5', 5, !!float 5, 1_000, null, [q, v]]}\r\n"
      "  d: {parameters: {e: {value: 1}}}\r\n");
  EXPECT_NEAR(std::stod(file.parameters[1].value_at(5.0 / 7)), 1, 1e-9);
  EXPECT_THAT(file.parameters[2].values,
              ElementsAre("true", "\"no\"", "\"5\"", "5", "5.0", "1000", "null", R"(["q","v"])"));
  EXPECT_EQ(file.parameters[3].name, "d.e");
}

TEST(SweepFile, AMetricGoesByTheNamesOfOtherScripts) {
  const auto logged_as = [](const std::string& name) {
    return sweep_of("{method: grid, parameters: {a: {value: 1}}, metric: {name: " + name + "}}")
        .metric.name;
  };
  for (const char* name : {"eval/accuracy", "accuracy", "val_acc", "Validation/Accuracy"}) {
    EXPECT_EQ(logged_as(name), "eval_accuracy");
  }
  EXPECT_EQ(logged_as("eval/rougeL"), "eval_rougeL");
  EXPECT_EQ(logged_as("val_loss"), "eval_loss");
  EXPECT_EQ(logged_as("train/loss"), "loss");
}

TEST(SweepFile, AFaultIsNamedWithItsPlace) {
  const std::string start = "method: random\nparameters:\n  lr: ";
  std::string bomb = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int i = 1; i < 12; ++i) {
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  }
  const std::vector<std::pair<std::string, std::string>> faults{
      {"", "sweep.yaml: it is empty"},
      {"method: [grid", "line 1"},
      {"method: grid\nmethod: bayes", "line 2: method is given twice"},
      {bomb, "more than 100,000 values"},
      {"a: &a [*a]", "nested too deeply"},
      {"method: bayesian", "expected one of grid, random, bayes"},
      {"method: grid", "parameters is missing"},
      {"metrc: {}", "did you mean metric?"},
      {start + "0.1", "lr needs `value:`"},
      {start + "{values: []}", "parameters.lr: values must be a list that is not empty"},
      {start + "{min: 3, max: 1}", "parameters.lr: min 3 is not below max 1"},
      {start + "{min: 0, max: 1, q: 2}", "\"q\" does not belong here"},
      {start + "{min: a, max: 1}", "min must be a number"},
      {start + "{distribution: log_uniform_values, min: 0, max: 1}", "min is 0: it must be above"},
      {start + "{distribution: log_uniform, min: 0, max: 1000}", "log_uniform_values"},
      {start + "{distribution: log_normal, mu: 1000}", "too large"},
      {start + "{values: [1, 2], probabilities: [0.5, 0.6]}", "add up to 1.1"},
      {start + "{value: 1}\nrun_cap: 0", "run_cap is 0"},
      {start + "{value: 1}\nearly_terminate: {type: hyperband}", "give min_iter"},
      {"method: grid\nparameters: {lr: {min: 0.1, max: 1}}", "a grid needs values"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error_of([&] { sweep_of(fault.first); }), HasSubstr(fault.second));
  }
}

TEST(Search, AGridHasWandbsPointsInWandbsOrder) {
  const Json known = wandb_fixture()["grid"];
  Json points = Json::array();
  for (const Trial& trial : search(sweep_of(known["file"].dump()), 100, 0)) {
    Json& point = points.emplace_back();
    for (const auto& [name, text] : trial.values) point[name] = Json::parse(text);
  }
  EXPECT_EQ(points, known["points"]);
}

TEST(Search, NoTrialIsRepeatedAndASmallSpaceComesToAnEnd) {
  for (const std::string method : {"random", "bayes"}) {
    const SweepFile file = sweep_of("{method: " + method +
                                    ", parameters: {a: {min: 1, max: 4}, b: {values: [1, 5]}}}");
    const auto trials = search(file, 20, 1, [](auto& x) { return x[0] * x[1]; });
    std::set<JsonValues> distinct;
    for (const Trial& trial : trials) distinct.insert(trial.values);
    EXPECT_EQ(trials.size(), 8);
    EXPECT_EQ(distinct.size(), 8);
  }
}

TEST(Hyperband, StopsTheRunsThatWandbStops) {
  const Json fixture = wandb_fixture();
  for (const Json& known : fixture["hyperband"]) {
    const Hyperband rule = *sweep_of(known["file"].dump()).hyperband;
    const auto losses = known["losses"].get<std::vector<std::vector<double>>>();
    Json stopped = Json::array();
    for (size_t i = 0; i < losses.size(); ++i) {
      if (rule.failed_band(losses[i], losses)) stopped.push_back(i);
    }
    EXPECT_EQ(stopped, known["stopped"]) << known["file"];
  }
}

// Each of these is less its least value.
double branin(const std::vector<double>& x) {
  using std::numbers::pi;
  return std::pow(x[1] - (5.1 * x[0] * x[0] / (4 * pi * pi)) + (5 * x[0] / pi) - 6, 2) +
         (10 * (1 - (1 / (8 * pi))) * std::cos(x[0])) + 10 - 0.397887;
}

double six_hump_camel(const std::vector<double>& x) {
  const double a = x[0] * x[0];
  const double b = x[1] * x[1];
  return ((4 - (2.1 * a) + (a * a / 3)) * a) + (x[0] * x[1]) + (4 * (b - 1) * b) + 1.031629;
}

double hartmann_3(const std::vector<double>& x) {
  // A well's depth, three widths and centre.
  const std::vector<std::vector<double>> wells{{1.0, 3.0, 10, 30, 0.3689, 0.1170, 0.2673},
                                               {1.2, 0.1, 10, 35, 0.4699, 0.4387, 0.7470},
                                               {3.0, 3.0, 10, 30, 0.1091, 0.8732, 0.5547},
                                               {3.2, 0.1, 10, 35, 0.0381, 0.5743, 0.8828}};
  double value = 3.86278;
  for (const std::vector<double>& well : wells) {
    double distance = 0;
    for (size_t i = 0; i < 3; ++i) distance += well[1 + i] * std::pow(x[i] - well[4 + i], 2);
    value -= well[0] * std::exp(-distance);
  }
  return value;
}

// Like training: one parameter does not matter, and a high rate diverges.
double rate_and_batch(const std::vector<double>& x) {
  return x[0] > 1e-2 ? NAN : std::pow(std::log10(x[0] / 3e-4), 2) + std::abs(std::log2(x[1] / 16));
}

struct Problem {
  std::string name;
  Objective objective;
  std::string parameters;
};

void PrintTo(const Problem& problem, std::ostream* out) { *out << problem.name; }

class BayesianSearch : public ::testing::TestWithParam<Problem> {};

TEST_P(BayesianSearch, BeatsRandomSearchWithTwoTrialsAtATime) {
  constexpr int seeds = 30;
  const auto regrets_of = [](const std::string& method) {
    const SweepFile file =
        sweep_of("{method: " + method + ", parameters: {" + GetParam().parameters + "}}");
    std::vector<double> regrets;
    for (int seed = 0; seed < seeds; ++seed) {
      const std::vector<Trial> trials = search(file, 25, seed, GetParam().objective, 2);
      regrets.push_back(*ranked(trials, file.metric).front()->score);
    }
    return regrets;
  };
  std::vector<double> bayes = regrets_of("bayes");
  std::vector<double> random = regrets_of("random");
  int wins = 0;
  for (int seed = 0; seed < seeds; ++seed) wins += bayes[seed] < random[seed] ? 1 : 0;
  std::ranges::sort(bayes);
  std::ranges::sort(random);
  fmt::print("{}: wins {} of {}; median regret {:.2g} against {:.2g}\n", GetParam().name, wins,
             seeds, bayes[seeds / 2], random[seeds / 2]);
  EXPECT_GE(wins, 23);  // Chance would give so many once in 380.
  EXPECT_LT(bayes[seeds / 2], random[seeds / 2] / 3);
}

INSTANTIATE_TEST_SUITE_P(
    On, BayesianSearch,
    ::testing::Values(
        Problem{"Branin", branin, "a: {min: -5.0, max: 10}, b: {min: 0.0, max: 15}"},
        Problem{"SixHumpCamel", six_hump_camel, "a: {min: -3.0, max: 3}, b: {min: -2.0, max: 2}"},
        Problem{"Hartmann3", hartmann_3, "a: &unit {min: 0.0, max: 1}, b: *unit, c: *unit"},
        Problem{"RateAndBatch", rate_and_batch,
                "a: {distribution: log_uniform_values, min: 1e-6, max: 1}, "
                "b: {values: [64, 4, 16, 8, 32]}, c: {min: 0.0, max: 1}"}));

class SweepFlags : public ::testing::Test {
 protected:
  TrialFlags flags_for(const std::string& parameters, const std::vector<std::string>& more = {}) {
    file_ = sweep_of("{method: random, parameters: {" + parameters + "}}");
    SweepOptions options{.train_arguments = base_};
    options.train_arguments.insert(options.train_arguments.end(), more.begin(), more.end());
    return {file_, options};
  }

  std::vector<std::string> base_{"--do_train", "--config_name=c", "--train_file=t"};
  SweepFile file_;
};

TEST_F(SweepFlags, ParametersSetTheirOptionsUnderCommonAndNestedNames) {
  const TrialFlags flags = flags_for(
      "epochs: {value: 2}, batch_size: {value: 5}, lr: {value: 1e-3}, bf16: {value: true}, "
      "freeze: {value: [a, b]}, config_overrides: {parameters: {hidden_act: {value: relu}}}, "
      "scheduler: {value: polynomial}, lr_scheduler_kwargs.power: {value: 2}",
      {"--config_overrides", "hidden_size=8", "--learning", "1", "--output_dir", "o"});
  const TrainOptions options = flags.options_of(search(file_, 1, 0).front().values, "trial-007");
  EXPECT_EQ(options.batches.num_train_epochs, 2);
  EXPECT_EQ(options.batches.per_device_train_batch_size, 5);
  EXPECT_EQ(options.schedule.learning_rate, 1e-3);
  EXPECT_EQ(options.schedule.power, 2);
  EXPECT_EQ(options.parallel.dtype, DType::bf16);
  EXPECT_THAT(options.tuning.freeze, ElementsAre("a", "b"));
  EXPECT_EQ(options.model.config_overrides, "hidden_size=8,hidden_act=relu");
  EXPECT_EQ(options.output.output_dir, "o/trial-007");
  EXPECT_THAT(flags.notes(), ElementsAre("the sweep's lr overrides --learning_rate"));
}

TEST_F(SweepFlags, AParameterThatCannotWorkIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"dropout: {value: 1}, epochs: {value: 1}, learning_rte: {value: 1}, learning: {value: 1}",
       "train`: dropout, learning, learning_rte (did you mean learning_rate?)."},
      {"optimizer: {values: [sgd, adamw, lion]}", "sweep.yaml: --optim is \"lion\""},
      {"batch_size: {min: 0, max: 1000}", "--per_device_train_batch_size is 0"},
      {"lr: {value: 1}, learning_rate: {value: 2}", "both set --learning_rate"},
      {"threads: {values: [1, 2]}", "threads is the same for the whole sweep"},
      {"epochs: {min: 1, max: 3}, max_steps: {value: 5}", "epochs would change nothing"},
      {"pad_to_max_length: {values: [true, false]}", "batches are never padded"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT(input_error_of([&] { flags_for(fault.first); }), HasSubstr(fault.second));
  }
  const TrialFlags flags = flags_for("block_size: {values: [8, 16]}");
  EXPECT_NO_THROW(flags.require_effect_in("causal-lm"));
  EXPECT_THAT(input_error_of([&] { flags.require_effect_in("seq2seq"); }),
              HasSubstr("it is for causal-lm"));
}

TEST_F(SweepFlags, OpenNmtsFlagsAreParametersBesideOpenNmtsFlags) {
  base_ = {"-train_src", "s",        "-train_tgt", "t",         "-save_model",
           "o",          "-dropout", "0.5",        "-log_file", "l"};
  const TrialFlags flags =
      flags_for("dropout: {value: 0.25}, hidden_size: {value: 8}, lr: {value: 2}");
  const TrainOptions options = flags.options_of(search(file_, 1, 0).front().values, "trial-001");
  EXPECT_EQ(options.opennmt->model.dropout, 0.25);
  EXPECT_EQ(options.opennmt->model.hidden_size, 8);
  EXPECT_EQ(options.opennmt->version, 3);
  EXPECT_EQ(options.opennmt->log_file, "");
  EXPECT_EQ(options.schedule.learning_rate, 2);
  EXPECT_EQ(options.output.output_dir, "o/trial-001");
  EXPECT_THAT(flags.notes(), ::testing::Contains(HasSubstr("-log_file has no effect")));

  EXPECT_THAT(input_error_of([&] { flags_for("adam_beta1: {values: [0.8, 0.9]}"); }),
              HasSubstr("the optimizer is not Adam"));
  const std::string model = source_path("tests/opennmt_jobs/fixtures/model_step_150.pt");
  EXPECT_THAT(
      input_error_of([&] { flags_for("layers: {min: 1, max: 2}", {"-train_from", model}); }),
      HasSubstr("layers would change nothing"));
}

TEST_F(SweepFlags, ValuesThatOnlyClashTogetherAreKeptApart) {
  const TrialFlags flags = flags_for("bf16: &b {values: [true, false]}, fp16: *b");
  for (int seed = 0; seed < 12; ++seed) {
    const auto point = next_point(file_, {}, RandomKey(seed),
                                  [&](auto& values) { return flags.fault_of(values).empty(); });
    EXPECT_NE(values_at(file_.parameters, *point),
              (JsonValues{{"bf16", "true"}, {"fp16", "true"}}));
  }
}

TEST_F(SweepFlags, TheWinnersCommandIsQuotedAndHasNoToken) {
  const TrialFlags flags =
      flags_for("source_prefix: {value: \"it's $x: \"}",
                {"--token", "SECRET", "--use-auth=SECRET", "--hub_token", "SECRET", "--seed", "3"});
  EXPECT_THAT(flags.command_of(search(file_, 1, 0).front().values, "a b"),
              AllOf(HasSubstr(R"(--seed 3 '--source_prefix=it'\''s $x: ' '--output_dir=a b')"),
                    Not(HasSubstr("SECRET"))));
}

TEST_F(SweepFlags, TrainTakesAnAgentsPythonSpelling) {
  base_.insert(base_.end(),
               {"--epochs=2", "--batch_size=4", "--learning_rate=1e-05", "--fp16=False",
                "--max_train_samples=None", R"(--freeze=['a\\.b', "it's"])", "--report_to=[]",
                "--scheduler=polynomial", "--lr_scheduler_kwargs={'power': 2, 'lr_end': None}",
                "--config_overrides={'a': 0.1, 'b': True, 'c': 'gelu'}", "--run_name=['x']",
                "--batch", "true"});
  const TrainOptions options = parse_train_options(base_, 1);
  EXPECT_EQ(options.batches.num_train_epochs, 2);
  EXPECT_EQ(options.batches.per_device_train_batch_size, 4);
  EXPECT_THAT(options.tuning.freeze, ElementsAre("a\\.b", "it's"));
  EXPECT_EQ(options.schedule.power, 2);
  EXPECT_EQ(options.model.config_overrides, "a=0.1,b=true,c=gelu");
  EXPECT_EQ(options.output.run_name, "['x']");
  EXPECT_THAT(options.notes, ::testing::Contains(HasSubstr("--batch_eval_metrics")));
}

}  // namespace
}  // namespace lockstep::testing
