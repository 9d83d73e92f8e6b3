#include "lockstep/data/squad.hpp"

#include <charconv>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "answer_span.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/records.hpp"

namespace lockstep {
namespace {

// Data frames write 147 as 147.0, and spreadsheets as "147".
std::optional<int64_t> whole_number(const Json& value) {
  if (value.is_number()) {
    const auto number = value.get<double>();
    if (std::abs(number) < 0x1p53 && number == std::trunc(number)) {
      return static_cast<int64_t>(number);
    }
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    int64_t number = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (failure == std::errc() && end == text.data() + text.size()) return number;
  }
  return std::nullopt;
}

std::optional<std::string> read_id(const Record& record) {
  const Json* id = record.find("id");
  if (id == nullptr) return std::nullopt;
  if (id->is_string()) return id->get<std::string>();
  if (!id->is_number()) record.fail_on_type("id", *id, "a string or a number");
  const std::optional<int64_t> whole = whole_number(*id);
  return whole ? std::to_string(*whole) : id->dump();
}

const std::string& read_filled_text(const Record& record, std::string_view field) {
  const std::string& text = record.text(field);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw InputError("{}: \"{}\" is empty", record.place(), field);
  }
  return text;
}

// "text" and "answer_start" hold one answer, or are lists of equal length.
void add_answers(const Record& fields, std::vector<Answer>& answers) {
  const auto as_list = [](const Json& value) {
    return value.is_array() ? value : Json::array({value});
  };
  const Json texts = as_list(fields.get("text"));
  const Json starts = as_list(fields.get("answer_start"));
  if (texts.size() != starts.size()) {
    throw InputError(R"({}: "text" has {}, but "answer_start" has {})", fields.place(),
                     counted(std::ssize(texts), "item"), starts.size());
  }
  for (size_t i = 0; i < texts.size(); ++i) {
    if (!texts[i].is_string()) fields.fail_on_type("text", texts[i], "a string");
    const std::optional<int64_t> start = whole_number(starts[i]);
    if (!start) fields.fail_on_type("answer_start", starts[i], "a whole number");
    Answer answer{texts[i].get<std::string>(), *start};
    if (answer.text.empty() && answer.start <= 0) continue;  // A common way to write "no answer".
    if (answer.text.find_first_not_of(" \t\r\n") == std::string::npos) {
      throw InputError("{}: the answer at {} has no text", fields.place(), answer.start);
    }
    answers.push_back(std::move(answer));
  }
}

std::vector<Answer> read_answers(const Record& record) {
  std::vector<Answer> answers;
  const Json* field = record.find("answers");
  if (field == nullptr) return answers;
  if (field->is_array()) {
    record.for_each("answers", [&](const Record& item) { add_answers(item, answers); });
  } else if (!field->is_object()) {
    record.fail_on_type("answers", *field, R"({"text": [...], "answer_start": [...]})");
  } else if (!field->empty()) {
    add_answers(Record(*field, record.place() + ", answers"), answers);
  }
  return answers;
}

bool is_marked_impossible(const Record& record) {
  const Json* mark = record.find("is_impossible");
  if (mark == nullptr) return false;
  if (mark->is_boolean()) return mark->get<bool>();
  const std::optional<int64_t> number = whole_number(*mark);
  if (number != 0 && number != 1) record.fail_on_type("is_impossible", *mark, "true or false");
  return number == 1;
}

class RowCollector {
 public:
  // An article, a paragraph with its questions, or a flat row.
  void add(const Record& record) {
    if (record.find("paragraphs") != nullptr && record.find("question") == nullptr) {
      record.for_each("paragraphs", [&](const Record& paragraph) { add_paragraph(paragraph); });
    } else if (record.find("qas") != nullptr) {
      add_paragraph(record);
    } else {
      set_context(record);
      add_question(record);
    }
  }

  std::vector<QaRow> take() { return std::move(rows_); }

 private:
  void set_context(const Record& record) {
    const std::string& text = read_filled_text(record, "context");
    if (!context_ || *context_ != text) context_ = std::make_shared<const std::string>(text);
  }

  void add_paragraph(const Record& paragraph) {
    set_context(paragraph);
    paragraph.for_each("qas", [&](const Record& question) { add_question(question); });
  }

  void add_question(const Record& record) {
    const std::optional<std::string> id = read_id(record);
    const bool impossible = is_marked_impossible(record);
    QaRow row{.id = id.value_or(fmt::format("row-{}", rows_.size() + 1)),
              .question = read_filled_text(record, "question"),
              .context = context_,
              .answers = read_answers(record),
              .labelled = impossible || record.find("answers") != nullptr,
              .place = record.place()};
    const auto fail = [&](std::string_view fault) {
      throw InputError("{}{}: {}", row.place, id ? fmt::format(" (id {})", *id) : "", fault);
    };
    if (impossible && !row.answers.empty()) fail("is_impossible is true, but there is an answer");
    for (const Answer& answer : row.answers) {
      if (const auto fault = find_span_fault(*context_, answer)) fail(*fault);
    }
    // Predictions are filed by id, so a second row would replace the first.
    if (const auto [first, is_new] = row_of_id_.emplace(row.id, rows_.size()); !is_new) {
      fail(fmt::format("the id is already used at {}", rows_[first->second].place));
    }
    rows_.push_back(std::move(row));
  }

  std::vector<QaRow> rows_;
  std::unordered_map<std::string, size_t> row_of_id_;
  std::shared_ptr<const std::string> context_;
};

}  // namespace

std::vector<QaRow> read_qa_rows(const fs::path& path) {
  RowCollector collector;
  for_each_record(path, [&](const Record& record) { collector.add(record); });
  std::vector<QaRow> rows = collector.take();
  if (rows.empty()) throw InputError("{}: the file holds no questions", path.string());
  return rows;
}

}  // namespace lockstep
