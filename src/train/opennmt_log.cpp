#include "lockstep/train/opennmt_log.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "lockstep/base/error.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/parallel/executor.hpp"

namespace lockstep {
namespace {

class OpenNmtReporter final : public Reporter {
 public:
  OpenNmtReporter(Log& log, int64_t total_steps, std::string file)
      : log_(log), total_steps_(total_steps), file_(std::move(file)) {}

  void report(const LogEntry& entry) override {
    const auto value = [&](std::string_view name) {
      return find_metric(entry.metrics, name).value();
    };
    if (find_metric(entry.metrics, "eval_perplexity")) {
      write(fmt::format("Validation perplexity: {:g}", value("eval_perplexity")));
      write(fmt::format("Validation accuracy: {:g}", value("eval_accuracy")));
    } else if (find_metric(entry.metrics, "perplexity")) {
      write(fmt::format(
          "Step {:2}/{:5}; acc: {:6.2f}; ppl: {:5.2f}; xent: {:4.2f}; lr: {:7.5f}; {:3.0f}/{:3.0f} "
          "tok/s; {:6.0f} sec",
          entry.step, total_steps_, value("accuracy"), value("perplexity"), value("cross_entropy"),
          value("learning_rate"), value("source_words_per_second"),
          value("target_words_per_second"), clock_.seconds()));
    }
  }

 private:
  void write(const std::string& line) {
    log_.line(line);
    if (file_.empty() || (std::ofstream(file_, std::ios::app) << line << '\n' << std::flush))
      return;
    log_.warn("-log_file {}: cannot write there: {}", file_, system_message());
    file_.clear();
  }

  Log& log_;
  int64_t total_steps_;
  std::string file_;
  Stopwatch clock_;
};

}  // namespace

void WordRates::add(const Work& step, const StepResult& result, TokenTally& tally) {
  work_.source_words += step.source_words;
  work_.target_words += step.target_words;
  work_.seconds += step.seconds;
  tally.targets += step.target_words;
  tally.loss += result.loss * static_cast<double>(step.target_words);
  tally.correct += result.correct;
}

void WordRates::take_metrics(TokenTally& tally, Metrics& metrics) {
  const auto targets = static_cast<double>(tally.targets);
  const auto rate = [&](int64_t words) { return static_cast<double>(words) / work_.seconds; };
  metrics.insert(metrics.end(), {{"accuracy", 100 * tally.correct / targets},
                                 {"perplexity", std::exp(std::min(tally.loss / targets, 100.0))},
                                 {"cross_entropy", tally.loss / targets},
                                 {"source_words_per_second", rate(work_.source_words)},
                                 {"target_words_per_second", rate(work_.target_words)}});
  tally = {};
  work_ = {};
}

std::unique_ptr<Reporter> make_opennmt_reporter(Log& log, int64_t total_steps,
                                                const std::string& file) {
  return std::make_unique<OpenNmtReporter>(log, total_steps, file);
}

bool judge_jointly(RunState& state, const Metrics& evaluation, const BestModelOptions& options,
                   Log& log) {
  JointBest& best = state.joint_best;
  std::map<std::string, double> now;
  std::vector<std::string> improvements;
  size_t worse = 0;
  for (const std::string& name : options.joint_metrics) {
    const double value = now[name] = find_metric(evaluation, "eval_" + name).value();
    const bool is_perplexity = name == "perplexity";
    const double sign = is_perplexity ? -1 : 1;
    const double before = best.metrics.contains(name) ? best.metrics[name] : -sign * INFINITY;
    if (sign * value < sign * before) ++worse;
    if (sign * value <= sign * before) continue;
    improvements.push_back(fmt::format("Model is improving {}: {:g} --> {:g}.",
                                       is_perplexity ? "ppl" : "acc", before, value));
  }

  const int64_t patience = options.early_stopping_patience;
  const bool is_best = improvements.size() == now.size();
  if (is_best) {
    for (const std::string& line : improvements) log.line(line);
    best = {now};
    state.best = {.metric = now.at(options.metric), .step = state.step, .run_id = state.run_id};
  } else if (worse == now.size()) {
    log.info("Decreasing patience: {}/{}", patience - ++best.worse, patience);
  } else {
    log.info("Stalled patience: {}/{}", patience - ++best.stalled, patience);
  }
  state.evaluations_without_gain = std::max(best.worse, best.stalled);
  if (state.is_out_of_patience(options)) {
    log.info("Training finished after {}. Early Stop!",
             best.worse > best.stalled ? "not improving" : "stalled validations");
    if (state.best) log.info("Best model found at step {}", state.best->step);
  }
  return is_best;
}

}  // namespace lockstep
