// A scratch folder to run jobs in, and ways to read what they wrote.
#pragma once

#include <gmock/gmock.h>

#include "process.hpp"

namespace lockstep::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

using Numbers = std::vector<double>;

// Sizes that no rank count divides, and few enough weights that a step takes a millisecond.
inline const std::string small_sizes = "hidden_size=18,num_attention_heads=2,intermediate_size=7";
inline const std::string no_dropout =
    " --config_overrides " + small_sizes + ",hidden_dropout_prob=0,attention_probs_dropout_prob=0 ";
// Adam turns the rounding noise in a gradient that should be zero into a full-sized update, unless
// its epsilon is well above that noise. Runs that are compared across layouts need this.
inline const std::string steady_adam = " --adam_epsilon 1e-4 ";
// Evaluates on the training rows, so that the loss falls at every evaluation.
inline const std::string falling_loss =
    no_dropout +
    "--max_train_samples 4 --per_device_train_batch_size 4 --validation_file inputs/qa/train.json "
    "--max_eval_samples 4 --learning_rate 2e-3 --eval_strategy steps ";
// With that loss, this makes the first evaluation the best.
inline const std::string first_is_best =
    " --load_best_model_at_end --metric_for_best_model loss --greater_is_better true ";

// Paths are relative to the scratch folder, in which `inputs` is the project's.
class Job : public ::testing::Test {
 protected:
  Job();

  // The words of `lockstep train` for a small model with dropout, which logs every step to "out".
  // `flags` come last, and so override.
  static std::string training(const std::string& flags);
  // `line` is split at spaces.
  Process start(const std::string& line, const Launch& launch = {}) const;
  Outcome run(const std::string& line, const Launch& launch = {}) const;
  // Both throw unless every rank exits with 0 and nothing is on standard error. They return the
  // log.
  std::string succeed(const std::string& line, const Launch& launch = {}) const;
  std::string train(const std::string& flags, int ranks = 0) const;

  // Leaves in `to` what the run in `from` would have left had it been killed after saving `step`.
  void copy_as_if_killed(const fs::path& from, int step, const fs::path& to) const;
  void flip_middle_byte(const fs::path& file) const;

  fs::path at(const fs::path& name) const { return folder_ / name; }
  std::string text(const fs::path& file) const { return read_file(at(file)); }
  // Members of a file's JSON object.
  double number(const fs::path& file, const std::string& key) const;
  std::vector<std::string> keys(const fs::path& file) const;
  std::vector<std::string> strings(const fs::path& file) const;
  // From the log history in trainer_state.json: a metric's values, and the steps that have it.
  Numbers logged(const fs::path& folder, const std::string& metric) const;
  Numbers steps_with(const fs::path& folder, const std::string& metric) const;
  // Of a .safetensors or .h5 file, in the order of the tensors' names.
  std::vector<float> weights(const fs::path& file) const;
  std::vector<int64_t> checkpoints(const fs::path& folder) const;
  // Every checkpoint verifies, and nothing half written is left.
  void expect_intact(const fs::path& folder) const;

  ScratchFolder folder_;
};

// One line on standard error, which names each of `causes`, and the same code from every rank.
void expect_failure(const Outcome& outcome, int code, const std::vector<std::string>& causes);
void expect_close(const Numbers& actual, const Numbers& expected, double relative = 1e-5);
double largest_difference(const std::vector<float>& left, const std::vector<float>& right);
int count_of(const std::string& text, const std::string& part);

// A line of JSON Lines. An empty answer makes the question unanswerable.
std::string qa_row(const std::string& id, const std::string& question, const std::string& context,
                   const std::string& answer, int start);

}  // namespace lockstep::testing
