#include "job.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "lockstep/base/json.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/checkpoint/inspect.hpp"
#include "lockstep/data/safetensors.hpp"

namespace lockstep::testing {
namespace {

Numbers from_history(const fs::path& folder, const std::string& having, const std::string& key) {
  const Json state = read_json(folder / trainer_state_file_name);
  Numbers values;
  for (const Json& entry : state.at("log_history")) {
    if (entry.contains(having)) values.push_back(entry.at(key));
  }
  return values;
}

}  // namespace

Job::Job() { fs::create_directory_symlink(source_path("inputs"), at("inputs")); }

std::string Job::training(const std::string& flags) {
  return "train --use_cpu --threads 1 --config_name inputs/tiny-roberta --config_overrides " +
         small_sizes +
         " --do_train --train_file inputs/qa/train.json --max_train_samples 24 "
         "--validation_file inputs/qa/validation.json --max_eval_samples 5 --learning_rate 1e-3 "
         "--per_device_train_batch_size 2 --logging_steps 1 --output_dir out " +
         flags;
}

Process Job::start(const std::string& line, const Launch& launch) const {
  std::istringstream stream(line);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return {words, folder_.path(), launch};
}

Outcome Job::run(const std::string& line, const Launch& launch) const {
  return start(line, launch).wait();
}

std::string Job::succeed(const std::string& line, const Launch& launch) const {
  const Outcome outcome = run(line, launch);
  if (std::ranges::count(outcome.codes, 0) < std::ssize(outcome.codes) || !outcome.err.empty()) {
    throw RunError("lockstep {}\nexited with {}:\n{}{}", line, fmt::join(outcome.codes, ", "),
                   outcome.out, outcome.err);
  }
  return outcome.out;
}

std::string Job::train(const std::string& flags, int ranks) const {
  return succeed(training(flags), {.ranks = ranks});
}

void Job::copy_as_if_killed(const fs::path& from, int step, const fs::path& to) const {
  fs::create_directories(at(to));
  for (const int64_t saved : checkpoints(from)) {
    if (saved <= step)
      fs::copy(checkpoint_folder(at(from), saved), checkpoint_folder(at(to), saved));
  }
}

void Job::flip_middle_byte(const fs::path& file) const {
  std::string bytes = text(file);
  bytes[bytes.size() / 2] ^= 1;
  write_file(at(file), bytes);
}

double Job::number(const fs::path& file, const std::string& key) const {
  return read_json(at(file)).at(key);
}

std::vector<std::string> Job::keys(const fs::path& file) const {
  const Json object = read_json(at(file));
  std::vector<std::string> names;
  for (const auto& member : object.items()) names.push_back(member.key());
  return names;
}

std::vector<std::string> Job::strings(const fs::path& file) const {
  std::vector<std::string> values;
  for (const Json& value : read_json(at(file))) values.push_back(value);
  return values;
}

Numbers Job::logged(const fs::path& folder, const std::string& metric) const {
  return from_history(at(folder), metric, metric);
}

Numbers Job::steps_with(const fs::path& folder, const std::string& metric) const {
  return from_history(at(folder), metric, "step");
}

std::vector<float> Job::weights(const fs::path& file) const {
  const auto source =
      file.extension() == ".h5" ? open_tensor_file(at(file)) : open_safetensors(at(file));
  std::vector<TensorInfo> tensors = source->tensors();
  std::ranges::sort(tensors, {}, &TensorInfo::name);
  std::vector<float> all;
  for (const TensorInfo& tensor : tensors) {
    std::vector<float> values(tensor.count());
    source->read(tensor.name, 0, host_view(values));
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

std::vector<int64_t> Job::checkpoints(const fs::path& folder) const {
  std::vector<int64_t> steps;
  for (const CheckpointEntry& entry : list_checkpoints(at(folder))) steps.push_back(entry.step);
  return steps;
}

void Job::expect_intact(const fs::path& folder) const {
  for (const CheckpointEntry& entry : list_checkpoints(at(folder))) {
    EXPECT_THAT(inspect(entry.folder, false).problems, ::testing::IsEmpty());
  }
  if (!fs::exists(at(folder))) return;
  for (const fs::path& entry : fs::recursive_directory_iterator(at(folder))) {
    EXPECT_FALSE(entry.filename().string().starts_with('.')) << entry;
  }
}

void expect_failure(const Outcome& outcome, int code, const std::vector<std::string>& causes) {
  SCOPED_TRACE(outcome.out + outcome.err);
  EXPECT_THAT(outcome.codes, ::testing::Each(code));
  EXPECT_THAT(outcome.err, ::testing::StartsWith("lockstep: "));
  EXPECT_EQ(count_of(outcome.err, "\n"), 1);
  for (const std::string& cause : causes) EXPECT_THAT(outcome.err, HasSubstr(cause));
}

void expect_close(const Numbers& actual, const Numbers& expected, double relative) {
  ASSERT_FALSE(expected.empty());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_NEAR(actual[i], expected[i], relative * std::abs(expected[i])) << "at index " << i;
  }
}

double largest_difference(const std::vector<float>& left, const std::vector<float>& right) {
  if (left.empty() || left.size() != right.size()) throw RunError("the models differ in size");
  double largest = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    const double difference = std::abs(left[i] - right[i]);
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

int count_of(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string qa_row(const std::string& id, const std::string& question, const std::string& context,
                   const std::string& answer, int start) {
  const std::string answers =
      answer.empty() ? R"("text": [], "answer_start": [])"
                     : fmt::format(R"("text": ["{}"], "answer_start": [{}])", answer, start);
  return fmt::format(R"({{"id": "{}", "question": "{}", "context": "{}", "answers": {{{}}}}})", id,
                     question, context, answers) +
         "\n";
}

}  // namespace lockstep::testing
