// Sinks that fail or hang, what a resumed run gets back, W&B's variables, and the pages.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>
#include <future>

#include "lockstep/base/error.hpp"
#include "lockstep/report/metrics_file.hpp"
#include "lockstep/report/sweep_page.hpp"
#include "lockstep/report/wandb.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class KeptLog {
 public:
  std::string text() const { return read_file(folder_ / "log"); }
  Log& operator*() { return log_; }

 private:
  ScratchFolder folder_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::fopen((folder_ / "log").c_str(), "w"),
                                                        std::fclose};
  Log log_{file_.get()};
};

Observation at_step(int64_t step, Metrics metrics, double time = 1) {
  return {.entry = {step, 0.5, std::move(metrics)},
          .unix_time = time,
          .phase_seconds = {{"training", time}}};
}

// Tells `on_call` of each call, as "rewrite 2" for a rewrite with two entries.
class ScriptedSink final : public Sink {
 public:
  explicit ScriptedSink(std::function<void(std::string)> on_call) : on_call_(std::move(on_call)) {}
  void rewrite(Observations all) override { on_call_(fmt::format("rewrite {}", all.size())); }
  void append_last(Observations all) override { on_call_(fmt::format("append {}", all.size())); }
  void finish(Observations /*all*/, const RunEnding& /*ending*/) override { on_call_("finish"); }

 private:
  std::function<void(std::string)> on_call_;
};

TEST(BackgroundSink, OneThatFailsIsWarnedOfOnceAndWritesEverythingAgainAtTheEnd) {
  std::vector<std::string> calls;
  BackgroundSink sink("the log", std::make_unique<ScriptedSink>([&](const std::string& call) {
                        calls.push_back(call);
                        if (call == "append 2") throw RunError("Disk quota exceeded");
                      }),
                      {});
  for (int step = 1; step <= 4; ++step) sink.add(at_step(step, {}));
  sink.finish({});
  KeptLog log;
  EXPECT_TRUE(sink.wait(*log, 60));
  EXPECT_THAT(calls, ElementsAre("rewrite 0", "append 1", "append 2", "rewrite 4", "finish"));
  EXPECT_EQ(log.text(), "warning: the log failed, and the run goes on: Disk quota exceeded\n");
}

TEST(BackgroundSink, OneThatHangsIsLeftBehind) {
  std::promise<void> release;
  KeptLog log;
  {
    BackgroundSink sink(
        "the log",
        std::make_unique<ScriptedSink>(
            [freed = release.get_future().share()](const std::string& /*call*/) { freed.wait(); }),
        {});
    for (int step = 1; step <= 1000; ++step) sink.add(at_step(step, {}));
    sink.finish({});
    EXPECT_FALSE(sink.wait(*log, 0.05));
  }
  release.set_value();
  EXPECT_THAT(log.text(), HasSubstr("warning: the log is left incomplete: writing it has hung"));
}

TEST(MetricsFile, AFileThatIsCutAnywhereGivesItsWholeLinesExactly) {
  const ScratchFolder folder;
  EXPECT_TRUE(rc::check([&](const std::vector<double>& values, size_t cut) {
    std::string lines;
    for (int64_t step = 0; const double value : values)
      lines += metrics_line(at_step(++step, {{"loss", value}}));
    lines.resize(cut % (lines.size() + 1));
    const std::vector<Observation> read = read_metrics_file(folder.write("metrics.jsonl", lines));
    RC_ASSERT(std::ssize(read) ==
              std::ranges::count(lines, '\n') + (lines.ends_with("}}") ? 1 : 0));
    for (size_t at = 0; at < read.size(); ++at)
      RC_ASSERT(read[at].entry.metrics.at(0).value == values[at]);
  }));
}

TEST(MetricsFile, AResumedRunKeepsTheTimesOfItsOwnEntriesOnly) {
  const std::vector<Observation> written{at_step(1, {{"loss", 3}}, 10),
                                         at_step(1, {{"eval_f1", NAN}}, 11),
                                         at_step(2, {{"loss", 2}}, 12)};
  const std::vector<LogEntry> own{written[0].entry, written[1].entry};
  const RestoredHistory resumed = restore_history(own, written, 99);
  ASSERT_EQ(resumed.observations.size(), 2);
  EXPECT_EQ(resumed.observations[1].unix_time, 11);
  EXPECT_EQ(total_seconds(resumed.phase_seconds), 12);

  const std::vector<LogEntry> another_runs{{1, 0.5, {{"loss", 7}}}};
  const RestoredHistory other = restore_history(another_runs, written, 99);
  EXPECT_EQ(other.observations.at(0).unix_time, 99);
  EXPECT_THAT(other.phase_seconds, IsEmpty());
}

WandbSettings settings_with(const JsonValues& variables, Log& log,
                            const ReportOptions& options = {}) {
  return read_wandb_settings(
      [&](const char* name) { return variables.contains(name) ? variables.at(name) : ""; }, options,
      {.id = "own", .folder = "/out/trial-3"}, log);
}

TEST(WandbVariables, ARunIsOfflineUnlessItIsToldOtherwiseOrAnAgentStartedIt) {
  using enum WandbSettings::Mode;
  Log log;
  EXPECT_EQ(settings_with({}, log).mode, offline);
  EXPECT_EQ(settings_with({{"WANDB_MODE", "online"}}, log).mode, online);
  EXPECT_EQ(settings_with({{"WANDB_SWEEP_ID", "s"}}, log).mode, online);
  EXPECT_EQ(settings_with({{"WANDB_SWEEP_ID", "s"}, {"WANDB_MODE", "dryrun"}}, log).mode, offline);
  EXPECT_EQ(settings_with({{"WANDB_DISABLED", "True"}}, log).mode, disabled);
}

TEST(WandbVariables, TrialsOfOneSweepShareAGroupAndNeverAnId) {
  Log log;
  const WandbSettings trial = settings_with({{"WANDB_RUN_ID", "shared"}, {"WANDB_NAME", "shared"}},
                                            log, {.group = "search"});
  EXPECT_THAT((std::vector{trial.id, trial.name, trial.group}),
              ElementsAre("own", "trial-3", "search"));
}

TEST(WandbVariables, WhatCannotBeUsedIsNamedAndTheDefaultTaken) {
  KeptLog log;
  const WandbSettings settings = settings_with(
      {{"WANDB_RUN_ID", "../../x"}, {"WANDB_MODE", "onlin"}, {"WANDB_LOG_MODEL", "all"}}, *log);
  EXPECT_EQ(settings.id, "own");
  EXPECT_EQ(settings.mode, WandbSettings::Mode::offline);
  EXPECT_THAT(log.text(), AllOf(HasSubstr("WANDB_RUN_ID"), HasSubstr("WANDB_MODE"),
                                HasSubstr("WANDB_LOG_MODEL")));
}

TEST(WandbArtifacts, AStopDoesNotWaitForALargeOneToBeReadAndTheResumeLogsIt) {
  const ScratchFolder folder;
  const ArtifactStore store(folder / "kept");
  store.keep({.step = 7}, {folder.write("model.h5", std::string(5 << 20, 'w'))});
  const WandbSettings settings{.folder = folder / "wandb", .id = "a", .own_id = "a"};
  const auto run_file_after = [&](bool is_stopping) {
    const std::unique_ptr<Sink> sink = make_wandb_sink(settings, {}, store);
    if (is_stopping) sink->hurry();
    sink->rewrite({});
    sink->finish({}, {});
    return read_file(make_wandb_run_folder(settings));
  };
  EXPECT_THAT(run_file_after(true), Not(HasSubstr("checkpoint_global_step_7")));
  EXPECT_THAT(run_file_after(false), HasSubstr("checkpoint_global_step_7"));
}

const std::string hostile = "'><script>x</script>{}&lt;";
const auto is_inert = AllOf(Not(HasSubstr("<script")), Not(HasSubstr("'>")), Not(HasSubstr("&lt;")),
                            Not(HasSubstr("\xFF")),
                            HasSubstr("&#39;&#62;&#60;script&#62;x&#60;/script&#62;{}&#38;lt;"));

class RunReport : public ::testing::Test {
 protected:
  std::string page(const std::vector<Observation>& all, const RunEnding& ending = {}) const {
    make_page_sink(folder_ / "report.html", run_)->finish(all, ending);
    return read_file(folder_ / "report.html");
  }

  ScratchFolder folder_;
  RunDescription run_{.folder = folder_.path()};
};

TEST_F(RunReport, UsersTextStaysText) {
  run_.name = "\xFF\" onload=\"x" + hostile;
  run_.facts = {{hostile, hostile}};
  run_.settings = {{hostile, '"' + hostile + '"'}};
  run_.best_metric = "eval_" + hostile;
  folder_.write("eval_confusion_matrix.json",
                R"({"counts": [[3, 1], [0, 2]], "labels": ["\" onload=\"x", ")" + hostile + "\"]}");
  const std::string text = page({at_step(1, {{run_.best_metric, 1}, {"eval_runtime", 1}})},
                                {.kind = RunEnding::Kind::failed, .message = hostile});
  EXPECT_THAT(text, AllOf(is_inert, Not(HasSubstr("\" onload")), HasSubstr("25.0%\">1</td>")));
}

TEST_F(RunReport, MarksTheFirstBestEvaluationAfterTrainingBegan) {
  run_.best_metric = "eval_f1";
  run_.greater_is_better = true;
  std::vector<Observation> all;
  for (const double score : {9.0, 1.0, 5.0, std::nan(""), 5.0})
    all.push_back(at_step(10 * std::ssize(all), {{"eval_f1", score}}));
  EXPECT_THAT(page(all), HasSubstr("best: step 20"));
}

TEST_F(RunReport, AnyValuesGiveFiniteCoordinates) {
  EXPECT_TRUE(rc::check([&](const std::vector<std::pair<int8_t, int16_t>>& numbers) {
    std::vector<Observation> all;
    all.reserve(numbers.size());
    for (const auto& [digits, exponent] : numbers)
      all.push_back(at_step(std::ssize(all), {{"loss", std::ldexp(digits, exponent % 1100)}}));
    const std::string text = page(all);
    for (const char* broken : {"nan,", ",nan", "nan\"", "inf,", ",inf", "inf\""})
      RC_ASSERT(text.find(broken) == std::string::npos);
  }));
}

TEST_F(RunReport, ALongRunGivesASmallPageThatKeepsItsSpike) {
  std::vector<Observation> all;
  for (int step = 1; step <= 20000; ++step)
    all.push_back(at_step(step, {{"loss", step == 7777 ? 50.0 : 1.0}}));
  const std::string text = page(all);
  EXPECT_LT(text.size(), 30000);
  EXPECT_THAT(text, HasSubstr(",25.4 "));  // The top of the plot, less its margin.
}

TEST_F(RunReport, AMatrixThatIsDamagedOrHugeStillGivesAPage) {
  const std::vector<Observation> all{at_step(1, {{"eval_runtime", 1}})};
  folder_.write("eval_confusion_matrix.json", R"({"labels": ["a", "b"], "counts": [[1, 2], [3]]})");
  EXPECT_THAT(page(all), HasSubstr("eval_confusion_matrix.json cannot be drawn"));

  std::string labels = R"("cat", "dog")";
  std::string rest;
  for (int more = 0; more < 40; ++more) {
    labels += R"(, "other")";
    rest += ", 0";
  }
  std::string rows = "[1, 3" + rest + "]";
  for (int more = 0; more < 41; ++more) rows += ", [0, 0" + rest + "]";
  folder_.write("eval_confusion_matrix.json",
                fmt::format(R"({{"labels": [{}], "counts": [{}]}})", labels, rows));
  EXPECT_THAT(page(all), HasSubstr("<th>cat taken for dog</th><td>3 (75% of its class)"));
}

TEST(SweepReport, AFewNumbersThatRepeatAreLabelledInTheOrderOfTheirSize) {
  const ScratchFolder folder;
  SweepPage sweep{.metric = "eval_loss"};
  for (const char* size : {"128", "8", "16", "8"})
    sweep.trials.push_back({.name = "trial", .parameters = {{"batch_size", size}}, .score = 0.5});
  write_sweep_report(folder.path(), sweep);
  EXPECT_THAT(read_file(folder / "report.html"),
              ::testing::ContainsRegex(
                  ">8</text><line[^>]*><text[^>]*>16</text><line[^>]*><text[^>]*>128<"));
}

TEST(SweepReport, RanksTheTrialsGathersTheirMetricsAndKeepsTextAsText) {
  const ScratchFolder folder;
  folder.write("fair/metrics.jsonl", metrics_line(at_step(7, {{"eval_f1", 0.5}})));
  folder.write("javascript:x/report.html", "");
  const auto with_rate = [](const char* rate) {
    return JsonValues{{"rate", rate}, {hostile, '"' + hostile + rate + '"'}};
  };
  write_sweep_report(
      folder.path(),
      {.title = hostile,
       .method = "grid",
       .metric = "eval_f1",
       .greater_is_better = true,
       .trials =
           {{.name = "lost", .state = "diverged", .note = hostile, .parameters = with_rate("1")},
            {.name = "fair", .parameters = with_rate("1e-05"), .score = 0.5},
            {.name = "javascript:x", .parameters = with_rate("0.01"), .score = 0.75}},
       .best_command = hostile});
  const std::string text = read_file(folder / "report.html");
  EXPECT_THAT(text, AllOf(is_inert, HasSubstr("href=\"./javascript%3Ax/report.html\""),
                          HasSubstr("rate (log scale)"), HasSubstr("fair, epoch 0.5: 0.5")));
  EXPECT_LT(text.find("javascript:x</a>"), text.find(">fair</td>"));
  EXPECT_LT(text.find(">fair</td>"), text.find(">lost</td>"));
  EXPECT_THAT(read_file(folder / "metrics.jsonl"),
              ::testing::StartsWith(R"({"trial":"fair","step":7,"epoch":0.5,"eval_f1":0.5,)"));
}

}  // namespace
}  // namespace lockstep::testing
