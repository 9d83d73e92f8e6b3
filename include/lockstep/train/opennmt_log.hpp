// A translator's figures over its target words, and OpenNMT's log lines and early stopping by them.
#pragma once

#include "lockstep/train/run_state.hpp"

namespace lockstep {

struct StepResult;

// The speed since the last log line. It leaves out validation and saving.
class WordRates {
 public:
  struct Work {
    int64_t source_words = 0;
    int64_t target_words = 0;
    double seconds = 0;
  };

  // The tally has what must outlive a restart.
  void add(const Work& step, const StepResult& result, TokenTally& tally);
  // Appends the rates, the perplexity and the accuracy, and starts them all again.
  void take_metrics(TokenTally& tally, Metrics& metrics);

 private:
  Work work_;
};

// Prints entries with those metrics, and validations. They are appended to `file` too, unless that
// is empty; one that cannot be written is warned of.
std::unique_ptr<Reporter> make_opennmt_reporter(Log& log, int64_t total_steps,
                                                const std::string& file);

// As RunState::judge(), by all of the options' joint metrics. It logs the verdict.
bool judge_jointly(RunState& state, const Metrics& evaluation, const BestModelOptions& options,
                   Log& log);

}  // namespace lockstep
