// Classifying a sentence or a pair of them, or giving it a number, as run_glue.py does.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "at_place.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/remarks.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/data/records.hpp"
#include "lockstep/models/classes.hpp"
#include "lockstep/scores/label_scores.hpp"
#include "lockstep/tasks/class_scores.hpp"
#include "lockstep/tasks/task_table.hpp"
#include "lockstep/tasks/token_cache.hpp"
#include "lockstep/text/tokenizer.hpp"
#include "row_tally.hpp"
#include "split_source.hpp"

namespace lockstep {
namespace {

using Words = std::vector<std::string>;

// Thrown to stop reading a file.
struct SeenEnough : std::exception {};

void read_while(const std::string& source, const std::function<bool(const Record&)>& visit) {
  try {
    for_each_record(source, [&](const Record& row) {
      if (!visit(row)) throw SeenEnough();
    });
  } catch (const SeenEnough&) {
    return;
  }
}

bool can_be_read_twice(const std::string& source) {
  return !source.empty() && fs::is_regular_file(files_of(source).front());
}

// GLUE

struct Benchmark {
  Words columns;
  Words classes;  // One stands for regression.
  Words metrics;
};

const Words regression_output{"LABEL_0"};

// Empty for no name.
Benchmark glue_benchmark(const std::string& name) {
  if (name.empty()) return {};
  const Words pair{"sentence1", "sentence2"};
  const Words accuracy{"accuracy"};
  const Words with_f1{"accuracy", "f1", "combined_score"};
  const Benchmark mnli{
      {"premise", "hypothesis"}, {"entailment", "neutral", "contradiction"}, accuracy};
  const std::map<std::string, Benchmark> benchmarks{
      {"cola", {{"sentence"}, {"unacceptable", "acceptable"}, {"matthews_correlation"}}},
      {"mnli", mnli},
      {"mnli_mismatched", mnli},
      {"mrpc", {pair, {"not_equivalent", "equivalent"}, with_f1}},
      {"qnli", {{"question", "sentence"}, {"entailment", "not_entailment"}, accuracy}},
      {"qqp", {{"question1", "question2"}, {"not_duplicate", "duplicate"}, with_f1}},
      {"rte", {pair, {"entailment", "not_entailment"}, accuracy}},
      {"sst2", {{"sentence"}, {"negative", "positive"}, accuracy}},
      {"stsb", {pair, regression_output, {"pearson", "spearmanr", "combined_score"}}},
      {"wnli", {pair, {"not_entailment", "entailment"}, accuracy}}};
  Words names;
  for (const auto& [known, benchmark] : benchmarks) {
    if (known == name) return benchmark;
    names.push_back(known);
  }
  throw InputError("--task_name {}: GLUE's tasks are {}", name, join(names));
}

// Labels

std::optional<double> number_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

struct RowLabel {
  std::string text;
  std::optional<double> number;
  bool is_quoted = false;  // A string in JSON, which is a name even if it holds digits.

  // The same for "1", "+1" and "1.0".
  std::string plain() const { return number ? fmt::to_string(*number) : text; }
};

std::optional<RowLabel> label_in(const Record& row, const std::string& column) {
  const Json* const value = row.find(column);
  if (value == nullptr) return std::nullopt;
  if (value->is_structured()) row.fail_on_type(column, *value, "one name or number");
  std::string text = value->is_string() ? value->get<std::string>() : value->dump();
  text.erase(text.find_last_not_of(" \t") + 1);
  text.erase(0, text.find_first_not_of(" \t"));
  if (text.empty() || (row.is_of_table() && lower_case(text) == "nan")) return std::nullopt;
  return RowLabel{text, number_in(text), value->is_string() && !row.is_of_table()};
}

[[noreturn]] void fail_without_labels(const std::string& source, const std::string& column) {
  throw InputError(
      "{}: no row has a \"{}\"; --label_column_name names another column, and rows without labels "
      "go in --test_file",
      source, column);
}

void warn_of_near_twins(const std::string& source, const Words& classes) {
  std::map<std::string, std::string> by_plain_name;
  for (const std::string& name : classes) {
    const std::string plain = lower_case(name.substr(0, name.find_last_not_of(".!") + 1));
    if (const auto [twin, is_new] = by_plain_name.emplace(plain, name); !is_new) {
      remark(fmt::format(R"(warning: {}: "{}" and "{}" are taken as two classes)", source,
                         twin->second, name));
    }
  }
}

// Sorted, as numbers if all are. Numbers with a point mean regression, unless the flags say not.
Words classes_in(const std::string& source, const TextClassificationOptions& options) {
  if (!can_be_read_twice(source) && fs::exists(source)) {
    throw InputError(
        "{}: it is read once for its classes and once for its text, so it must be a file", source);
  }
  constexpr size_t most_classes = 100'000;
  std::set<std::string> names;
  std::map<double, std::string> numbers;
  bool are_numbers = true;
  bool is_regression = false;
  read_while(source, [&](const Record& row) {
    const std::optional<RowLabel> label = label_in(row, options.label_column);
    if (!label) return true;
    names.insert(label->text);
    if (label->number) numbers.emplace(*label->number, label->plain());
    are_numbers = are_numbers && label->number && !label->is_quoted;
    is_regression = are_numbers && !options.regression.has_value() &&
                    label->text.find_first_of(".eE") != std::string::npos;
    if (names.size() > most_classes) {
      throw InputError("{}: there are more than {} classes; for numbers, give --do_regression",
                       row.place(), format_count(most_classes));
    }
    return !is_regression;
  });
  if (is_regression) return regression_output;
  if (names.empty()) fail_without_labels(source, options.label_column);
  Words classes;
  if (are_numbers) {
    for (const auto& [number, name] : numbers) classes.push_back(name);
  } else {
    classes.assign(names.begin(), names.end());
    warn_of_near_twins(source, classes);
  }
  if (classes.size() == 1) {
    throw InputError("{}: every label is {}, and a classifier needs at least 2 classes", source,
                     classes.front());
  }
  return classes;
}

Words classes_for_sentences(const TaskOptions& task, const ModelConfig& config, bool trains) {
  const TextClassificationOptions& options = task.text_classification;
  if (options.regression.value_or(false)) return regression_output;
  const Words own = read_classes(config);
  if (options.regression.has_value() && !trains && own.size() == 1) {
    throw InputError("--do_regression is false, but the model has one output, for regression");
  }
  Words classes = glue_benchmark(options.glue_task).classes;
  const bool lacks_names = own.size() > 1 && own.front() == "LABEL_0";
  const std::string& source = task.train_file;
  if (classes.empty() && (trains ? !source.empty() : lacks_names && can_be_read_twice(source))) {
    classes = declared_classes(source, options.label_column);
    if (classes.empty()) classes = classes_in(source, options);
  }
  // A model that knows these classes has its head's rows in an order of its own.
  const auto folded = [](const Words& names) {
    std::multiset<std::string> all;
    for (const std::string& name : names) all.insert(lower_case(name));
    return all;
  };
  return folded(own) == folded(classes) ? own : classes;
}

// Turns a row's label into one of Batch::labels.
class LabelReader {
 public:
  // `listed` are the data's own classes by id, if it has such a list.
  LabelReader(const TextClassificationOptions& options, const Words& classes, const Words& listed)
      : options_(options), classes_(classes) {
    for (int32_t id = 0; id < std::ssize(classes); ++id) ids_.emplace(classes[id], id);
    for (int32_t id = 0; id < std::ssize(classes); ++id) {
      ids_.emplace(lower_case(classes[id]), id);
    }
    const bool has_list = listed.size() == classes.size();
    const bool are_numbers = number_in(classes.front()).has_value();
    std::set<int32_t> taken;
    for (int32_t place = 0; place < std::ssize(classes); ++place) {
      const int32_t id = has_list ? id_of(listed[place]).value_or(place) : place;
      if (!taken.insert(id).second) {
        throw InputError("the data's classes ({}) cannot be matched with the model's ({})",
                         join(listed, 20), join(classes, 20));
      }
      if (has_list) ids_.emplace(listed[place], id);
      if (!are_numbers) ids_.emplace(std::to_string(place), id);
    }
  }

  std::optional<int32_t> operator()(const Record& row) const {
    const std::optional<RowLabel> label = label_in(row, options_.label_column);
    if (!label) return std::nullopt;
    const bool is_withheld = label->number == -1.0;  // As in GLUE's test splits.
    if (classes_.size() == 1) {
      if (is_withheld && !options_.glue_task.empty()) return std::nullopt;
      if (!label->number || std::abs(*label->number) > std::numeric_limits<float>::max()) {
        throw InputError("{}: the label is \"{}\", but regression needs a number", row.place(),
                         label->text);
      }
      return std::bit_cast<int32_t>(static_cast<float>(*label->number));
    }
    if (const auto id = id_of(label->text)) return id;
    if (const auto id = id_of(label->plain()); id || is_withheld) return id;
    throw InputError("{}: the label is \"{}\", but the classes are {}", row.place(), label->text,
                     join(classes_, 20));
  }

  std::optional<int32_t> id_of(const std::string& name) const {
    auto found = ids_.find(name);
    if (found == ids_.end()) found = ids_.find(lower_case(name));
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  const TextClassificationOptions& options_;
  const Words& classes_;
  std::map<std::string, int32_t> ids_;
};

// Sentences

// sentence1 and sentence2, or else the first two columns that hold text and are not the row's id.
Words sentence_columns_of(const Record& row, const std::string& label_column) {
  if (row.find("sentence1") != nullptr && row.find("sentence2") != nullptr) {
    return {"sentence1", "sentence2"};
  }
  const std::set<std::string> others{"", "id", "idx", "index", "uid", "label_text", "label_name"};
  Words columns;
  for (const auto& [name, value] : row.json().items()) {
    std::string folded = lower_case(name);
    if (row.is_of_table())
      std::ranges::replace_if(folded, [](char c) { return c == ' ' || c == '-'; }, '_');
    if (&value == row.find(label_column) || !value.is_string()) continue;
    if (others.contains(folded) || folded.ends_with("_id")) continue;
    if (row.is_of_table() && number_in(value.get<std::string>())) continue;
    if (columns.size() < 2) columns.push_back(name);
  }
  if (!columns.empty()) return columns;
  throw InputError("{}: found no text to classify; --sentence_columns names its columns",
                   row.place());
}

// All splits have the training file's. Empty if each must find its own.
Words known_sentence_columns(const TaskOptions& task) {
  const TextClassificationOptions& options = task.text_classification;
  Words columns = options.sentence_columns;
  if (columns.empty()) columns = glue_benchmark(options.glue_task).columns;
  if (!columns.empty() || !can_be_read_twice(task.train_file)) return columns;
  read_while(task.train_file, [&](const Record& row) {
    columns = sentence_columns_of(row, options.label_column);
    return false;
  });
  return columns;
}

// As the tokenizers library cuts a pair: the longer one first, and then both alike.
std::pair<int64_t, int64_t> kept_of_pair(int64_t first, int64_t second, int64_t room) {
  const int64_t shorter = std::min({first, second, room / 2});
  const int64_t longer = std::min(std::max(first, second), room - shorter);
  return first > second ? std::pair(longer, shorter) : std::pair(shorter, longer);
}

TokenizedRow tokenize_sentences(const Words& texts, int64_t length, const Tokenizer& tokenizer,
                                const ModelLimits& limits) {
  const bool is_pair = texts.size() == 2;
  const Encoding first = tokenizer.encode(texts.front());
  const Encoding second = is_pair ? tokenizer.encode(texts.back()) : Encoding();
  const int64_t specials =
      is_pair ? tokenizer.specials_in_pair() : tokenizer.with_specials({}).size();
  if (specials == 0) {
    throw InputError(
        "the tokenizer puts no token before a text for the model to classify it by; is this the "
        "model's own tokenizer?");
  }
  if (specials >= length) {
    throw InputError("--max_seq_length {} leaves no room beside the special tokens", length);
  }
  const auto [left, right] = kept_of_pair(first.size(), second.size(), length - specials);
  Encoding all = is_pair ? tokenizer.with_specials(first.slice(0, left), second.slice(0, right))
                         : tokenizer.with_specials(first.slice(0, left));
  const int32_t id = std::ranges::max(all.ids);
  const int32_t type = std::ranges::max(all.type_ids);
  if (id >= limits.vocabulary || (limits.token_types > 0 && type >= limits.token_types)) {
    throw InputError("the model has no {}; is this the model's own tokenizer?",
                     id >= limits.vocabulary
                         ? fmt::format("token \"{}\" with id {}", tokenizer.token(id), id)
                         : fmt::format("token type {}", type));
  }
  TokenizedRow row{.remarks = left + right < first.size() + second.size() ? "cut" : ""};
  row.examples.push_back({.tokens = std::move(all.ids), .token_types = std::move(all.type_ids)});
  return row;
}

// One split on its way into the token cache.
struct SentenceSplit {
  Split split;
  SplitSource source;
  const TextClassificationOptions& options;
  const Tokenizer& tokenizer;
  const ModelLimits& limits;
  const LabelReader& label_of;
  int64_t length;
  Words columns;

  SplitSummary prepare(Preparation& rows) {
    RowTally unlabelled;
    int64_t added = 0;
    int64_t cut = 0;
    read_while(source.file, [&](const Record& row) {
      if (columns.empty()) columns = sentence_columns_of(row, options.label_column);
      const std::optional<int32_t> label = label_of(row);
      unlabelled.add_if(!label, row.place());
      if (!label && split != Split::test) return true;
      Words texts;
      for (const std::string& column : columns) texts.push_back(row.text(column));
      rows.add(
          texts.front().size() + texts.back().size(),
          [this, texts, label, place = row.place()] {
            TokenizedRow tokenized = at_place(
                place, [&] { return tokenize_sentences(texts, length, tokenizer, limits); });
            tokenized.examples.front().labels = {label.value_or(0)};
            tokenized.examples.front().targets = 1;
            return tokenized;
          },
          [&](const TokenizedRow& tokenized) { cut += tokenized.remarks.empty() ? 0 : 1; });
      return ++added != source.max_samples;
    });
    rows.finish();
    if (added == 0 && unlabelled.count == 0) throw InputError("{}: it has no rows", source.file);
    if (added == 0) fail_without_labels(source.file, options.label_column);
    warn(unlabelled, added, rows.log());
    const bool labelled = split != Split::test || unlabelled.count == 0;
    return {describe(added, cut, labelled), labelled};
  }

  void warn(const RowTally& unlabelled, int64_t added, Log& log) const {
    const bool is_test = split == Split::test;
    if (unlabelled.count > 0 && (!is_test || unlabelled.count < added)) {
      log.warn("{} no label, so {}; the first is {}", unlabelled.rows("has", "have"),
               is_test ? "the predictions are not scored" : "such rows are left out",
               unlabelled.first);
    }
    if (split == Split::train && limits.classes.size() > 2 && label_of.id_of("-1") &&
        label_of.id_of("0")) {
      log.warn("-1 is one of the classes; if it marks rows without a label, remove them from {}",
               source.file);
    }
  }

  std::string describe(int64_t added, int64_t cut, bool labelled) const {
    const Words& classes = limits.classes;
    std::string text = fmt::format("{} of \"{}\"", counted(added, "row"), columns.front());
    if (columns.size() == 2) text += fmt::format(" and \"{}\"", columns.back());
    if (!labelled) {
      text += ", without labels";
    } else if (classes.size() == 1) {
      text += ", for regression";
    } else {
      text += fmt::format(", for {} classes ({})", format_count(std::ssize(classes)),
                          join(classes, 10));
    }
    if (cut > 0) text += fmt::format("; {} cut to {}", format_count(cut), counted(length, "token"));
    return text;
  }
};

// Scores

class SentenceDataset final : public CachedDataset {
 public:
  // `positive` is the class that GLUE's F1 is of.
  SentenceDataset(CachedExamples examples, Words classes, std::string glue_task, int32_t positive)
      : CachedDataset(std::move(examples)),
        classes_(std::move(classes)),
        glue_task_(std::move(glue_task)),
        positive_(positive) {}

  Batch batch(std::span<const int64_t> ids) const override {
    Batch batch = CachedDataset::batch(ids);
    batch.target_each_sequence();
    return batch;
  }

  Words metric_names() const override {
    if (!is_labelled()) return {};
    if (!glue_task_.empty()) return glue_benchmark(glue_task_).metrics;
    return classes_.size() == 1 ? Words{"mse", "pearson", "spearmanr"} : class_metric_names();
  }

  Metrics score(const Outputs& outputs, const fs::path& folder,
                const std::string& prefix) const override {
    make_folders(folder);
    if (prefix == "predict") write_results(outputs, folder);
    const Metrics known = classes_.size() == 1 ? score_numbers(outputs, folder, prefix)
                                               : score_choices(outputs, folder, prefix);
    Metrics metrics;
    double sum = 0;
    for (const std::string& name : metric_names()) {
      // The combined score is the mean of the two before it.
      metrics.push_back({name, find_metric(known, name).value_or(sum / 2)});
      sum += metrics.back().value;
    }
    return metrics;
  }

 private:
  int32_t label(int64_t id) const { return is_labelled() ? example(id).labels.front() : no_label; }
  static int64_t top_of(const std::vector<float>& logits) {
    return std::ranges::max_element(logits) - logits.begin();
  }

  Metrics score_choices(const Outputs& logits, const fs::path& folder,
                        const std::string& prefix) const {
    std::vector<ClassExample> examples;
    std::vector<double> predicted;
    std::vector<double> wanted;
    for (int64_t id = 0; id < size(); ++id) {
      examples.push_back({std::to_string(id), label(id)});
      predicted.push_back(top_of(logits[id]) == positive_ ? 1 : 0);
      wanted.push_back(examples.back().label == positive_ ? 1 : 0);
    }
    Metrics metrics = score_classes(classes_, examples, logits, folder, prefix);
    if (glue_task_.empty()) return metrics;
    metrics.insert(metrics.begin(), {{"f1", binary_f1(predicted, wanted)},
                                     {"matthews_correlation", pearson(predicted, wanted)}});
    return metrics;
  }

  Metrics score_numbers(const Outputs& values, const fs::path& folder,
                        const std::string& prefix) const {
    std::vector<double> predicted;
    std::vector<double> wanted;
    double squares = 0;
    std::string text = "[";
    for (int64_t id = 0; id < size(); ++id) {
      const float value = values[id].front();
      text += fmt::format(R"({}  {{"name":"{}","prediction":{})", id == 0 ? "\n" : ",\n", id,
                          std::isfinite(value) ? fmt::to_string(value) : "null");
      if (is_labelled()) {
        predicted.push_back(value);
        wanted.push_back(std::bit_cast<float>(label(id)));
        squares += std::pow(predicted.back() - wanted.back(), 2);
        text += fmt::format(R"(,"label":{})", std::bit_cast<float>(label(id)));
      }
      text += '}';
    }
    write_file(folder / (prefix + "_predictions.json"), text + "\n]\n");
    if (!is_labelled()) return {};
    return {{"mse", squares / static_cast<double>(size())},
            {"pearson", pearson(predicted, wanted)},
            {"spearmanr", spearman(predicted, wanted)}};
  }

  // run_glue.py's file, which has Python's None in its name if there is no GLUE task.
  void write_results(const Outputs& outputs, const fs::path& folder) const {
    std::string text = "index\tprediction\n";
    for (int64_t id = 0; id < size(); ++id) {
      text += classes_.size() == 1 ? fmt::format("{}\t{:.3f}\n", id, outputs[id].front())
                                   : fmt::format("{}\t{}\n", id, classes_[top_of(outputs[id])]);
    }
    const std::string task = glue_task_.empty() ? "None" : glue_task_;
    write_file(folder / fmt::format("predict_results_{}.txt", task), text);
  }

  Words classes_;
  std::string glue_task_;
  int32_t positive_;
};

// The task

ExampleLengths longest_sentences(const TaskOptions& task, const ModelLimits& limits) {
  return {std::min(task.text_classification.max_seq_length, limits.positions)};
}

std::unique_ptr<Dataset> load_sentences(Split split, const TaskOptions& task,
                                        const Tokenizer& tokenizer, const ModelLimits& limits,
                                        Log& log) {
  const TextClassificationOptions& options = task.text_classification;
  const SplitSource source = source_of(split, task);
  const int64_t length = std::min(longest_sentences(task, limits).tokens,
                                  tokenizer.model_max_length().value_or(INT64_MAX));
  if (length < options.max_seq_length) {
    log.warn("--max_seq_length {} is more than the model takes; the rows of {} are cut to {}",
             options.max_seq_length, source.file, length);
  }
  Words listed = glue_benchmark(options.glue_task).classes;
  if (listed.empty()) listed = declared_classes(source.file, options.label_column);
  const LabelReader label_of(options, limits.classes, listed);
  SentenceSplit rows{split,  source,   options, tokenizer,
                     limits, label_of, length,  known_sentence_columns(task)};
  const CacheKey key{
      .files = {source.file},
      .settings = settings_text("text-classification", static_cast<int>(split), length,
                                source.max_samples.value_or(0), options.glue_task,
                                options.label_column, Json(rows.columns).dump())};
  CachedExamples examples =
      tokenize_once(key, {tokenizer, limits, task.token_cache, log},
                    [&](Preparation& preparation) { return rows.prepare(preparation); });
  return std::make_unique<SentenceDataset>(std::move(examples), limits.classes, options.glue_task,
                                           label_of.id_of("1").value_or(1));
}

void check_sentence_flags(const TaskOptions& task) {
  const TextClassificationOptions& options = task.text_classification;
  const Words classes = glue_benchmark(options.glue_task).classes;
  if (!classes.empty() && options.regression && *options.regression != (classes.size() == 1)) {
    throw InputError("--do_regression contradicts --task_name {}", options.glue_task);
  }
  if (options.sentence_columns.size() > 2) {
    throw InputError("--sentence_columns takes one column or two, but has {}",
                     join(options.sentence_columns));
  }
}

// A row has a label, or is for a model that classifies already. Questions have a context.
bool recognizes_sentences(const TaskOptions& task, const ModelConfig& config) {
  bool is_classifier = false;
  for (const std::string& name : config.texts("architectures")) {
    is_classifier = is_classifier || name.ends_with("ForSequenceClassification");
  }
  std::string source = task.train_file.empty() ? task.validation_file : task.train_file;
  if (source.empty()) source = task.test_file;
  if (source.empty()) return is_classifier;
  bool is_ours = false;
  try {
    if (!can_be_read_twice(source)) return false;
    read_while(source, [&](const Record& row) {
      const auto has = [&](const std::string& field) { return row.find(field) != nullptr; };
      const bool is_question = has("paragraphs") || (has("question") && has("context"));
      is_ours = !is_question && (is_classifier || has(task.text_classification.label_column));
      return false;
    });
  } catch (const InputError&) {
    return false;  // The task that goes on to read the file reports this.
  }
  return is_ours;
}

}  // namespace

Task text_classification_task() {
  return {.name = "text-classification",
          .load = load_sentences,
          .longest = longest_sentences,
          .check = check_sentence_flags,
          .recognizes = recognizes_sentences,
          .classes = classes_for_sentences};
}

}  // namespace lockstep
