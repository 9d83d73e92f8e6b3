#include "lockstep/data/squad.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "answer_span.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/records.hpp"
#include "python_literal.hpp"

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
    const std::string_view after(end, text.data() + text.size());
    if (failure == std::errc() && (after.empty() || after == ".0")) return number;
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

// One answer may be in two plain columns, instead of "answers".
void add_plain_answer(const Record& row, Json& fields) {
  const Json* const start = row.find("answer_start");
  const Json* text = row.find("answer_text");
  if (text == nullptr) text = row.find("answer");
  if (text == nullptr && start == nullptr) return;
  if (text == nullptr) text = row.find("text");
  if (text == nullptr || start == nullptr) {
    throw InputError(R"({}: an answer needs the columns "answer_text" and "answer_start")",
                     row.place());
  }
  const bool is_unanswered = *text == Json("") && *start == Json("");
  fields["answers"] = {{"text", *text}, {"answer_start", is_unanswered ? Json(-1) : *start}};
}

// A table's row as it would be in JSON. An empty cell is a field that is missing.
Json typed_fields(const Record& row) {
  const auto cell = [&](std::string_view name) { return row.find(name) ? row.text(name) : ""; };
  Json fields{{"question", row.get("question")}, {"context", row.get("context")}};
  if (!cell("id").empty()) fields["id"] = cell("id");
  if (const std::string mark = lower_case(cell("is_impossible")); !mark.empty()) {
    fields["is_impossible"] = mark == "true" || mark == "false" ? Json(mark == "true") : Json(mark);
  }
  if (row.find("answers") == nullptr) {
    add_plain_answer(row, fields);
  } else if (!cell("answers").empty()) {
    fields["answers"] =
        parse_json(python_literal_as_json(cell("answers")), row.place() + ", inside \"answers\"");
  }
  return fields;
}

class QuestionReader {
 public:
  explicit QuestionReader(std::function<void(QaRow)> visit) : visit_(std::move(visit)) {}

  void read(const fs::path& path) {
    for_each_record(path, [&](const Record& record) {
      if (!record.is_of_table()) return add(record);
      add(Record(typed_fields(record), record.place()));
    });
    if (count_ == 0) throw InputError("{}: the file holds no questions", path.string());
  }

 private:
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
    QaRow row{.id = id.value_or(fmt::format("row-{}", count_ + 1)),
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
    ++count_;
    visit_(std::move(row));
  }

  std::function<void(QaRow)> visit_;
  int64_t count_ = 0;
  std::shared_ptr<const std::string> context_;
};

// Reads the file again for the places of the ids with these hashes, which are sorted. Returns if
// the ids only hash alike.
void refuse_repeated_id(const fs::path& path, const std::vector<uint64_t>& hashes) {
  if (std::error_code ignored; fs::is_other(path, ignored)) {
    throw InputError("{}: two questions have the same id", path.string());
  }
  std::unordered_map<std::string, std::string> place_of_id;
  QuestionReader([&](const QaRow& row) {
    if (!std::ranges::binary_search(hashes, hash_bytes(row.id))) return;
    if (const auto [first, is_new] = place_of_id.emplace(row.id, row.place); !is_new) {
      throw InputError("{} (id {}): the id is already used at {}", row.place, row.id,
                       first->second);
    }
  }).read(path);
}

}  // namespace

void for_each_qa_row(const fs::path& path, const std::function<void(QaRow)>& visit) {
  std::vector<uint64_t> hashes;
  QuestionReader([&](QaRow row) {
    hashes.push_back(hash_bytes(row.id));
    visit(std::move(row));
  }).read(path);
  // Predictions are filed by id, so a second row would replace the first.
  std::ranges::sort(hashes);
  std::vector<uint64_t> repeated;
  for (size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i] == hashes[i - 1]) repeated.push_back(hashes[i]);
  }
  if (!repeated.empty()) refuse_repeated_id(path, repeated);
}

std::vector<QaRow> read_qa_rows(const fs::path& path) {
  std::vector<QaRow> rows;
  for_each_qa_row(path, [&](QaRow row) { rows.push_back(std::move(row)); });
  return rows;
}

}  // namespace lockstep
