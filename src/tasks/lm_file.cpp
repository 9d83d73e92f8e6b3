#include "lm_file.hpp"

#include <algorithm>

#include "conversation.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/text_input.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/csv.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/data/text_records.hpp"

namespace lockstep {
namespace {

constexpr size_t most_fields_listed = 12;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, format_extension(path)) > 0;
}

bool is_file_of_rows(const fs::path& path) {
  return is_named_as_table(path) || has_extension(path, {".json", ".jsonl", ".ndjson"}) ||
         is_columnar(path);
}

// The column that holds running text, or nothing if the row has a prompt and an answer.
std::string find_text_column(const Record& row, Log& log) {
  const std::optional<RowLayout> layout = find_layout(row);
  const bool has_answer = layout == RowLayout::messages || row.find("completion") != nullptr ||
                          row.find("output") != nullptr;
  if (layout && (has_answer || row.find("text") == nullptr)) return "";
  if (row.json().contains("text")) {
    if (has_answer)
      log.warn("{}: only \"text\" is learnt; the answer beside it has no prompt", row.place());
    return "text";
  }
  if (row.json().size() == 1 && row.json().front().is_string() && !has_answer) {
    const std::string& only = row.json().begin().key();
    log.info("note: {}: the only field, \"{}\", is learnt as running text", row.place(), only);
    return only;
  }
  std::vector<std::string> fields;
  for (const auto& item : row.json().items()) fields.push_back(fmt::format("\"{}\"", item.key()));
  throw InputError(
      "{}: expected \"text\", \"prompt\" and \"completion\", \"instruction\" and \"output\", "
      "\"messages\" or \"conversations\", but found {}; --text_column names a column of text",
      row.place(), fields.empty() ? "no fields" : join(fields, most_fields_listed));
}

// People capitalize the headers of a spreadsheet.
Json with_small_names(const Json& row, const std::string& kept) {
  Json result = Json::object();
  for (const auto& item : row.items()) {
    const std::string small = lower_case(item.key());
    const bool stays = item.key() == kept || row.contains(small) || result.contains(small);
    result[stays ? item.key() : small] = item.value();
  }
  return result;
}

// `opened` is the file, if it is open already: a pipe cannot be opened again.
std::string_view visit_lm_rows(const fs::path& path, TextInput* opened, std::string column,
                               const LmVisitor& visit, Log& log) {
  bool is_first = true;
  const auto take = [&](const Record& row) {
    if (is_first && column.empty()) column = find_text_column(row, log);
    is_first = false;
    if (column.empty()) {
      visit.answered(row);
    } else {
      visit.text(row.text(column));
    }
  };
  const auto take_any = [&](const Record& row) {
    if (!row.is_of_table()) return take(row);
    const Json cells = with_small_names(row.json(), column);
    take(Record::of_table(cells, row.place()));
  };
  if (opened != nullptr) {
    for_each_text_record(*opened, take_any);
  } else {
    for_each_record(path, take_any);
  }
  if (is_first) throw InputError("{}: the file has no rows", path.string());
  return "row";
}

void visit_lm_lines(TextInput& input, bool keep_linebreaks, const LmVisitor& visit) {
  for (std::string_view line = input.take_line(); !line.empty(); line = input.take_line()) {
    if (!keep_linebreaks && line.ends_with('\n')) line.remove_suffix(1);
    visit.text(line);
  }
}

}  // namespace

std::string_view visit_lm_file(const fs::path& path, const CausalLmOptions& options,
                               const LmVisitor& visit, Log& log) {
  const std::vector<fs::path> files = files_of(path);
  const fs::path& first = files.front();
  if (is_file_of_rows(first)) return visit_lm_rows(path, nullptr, options.text_column, visit, log);
  TextInput input(first);
  if (input.peek(1).empty()) throw InputError("{}: the file is empty", first.string());
  if (opens_json_rows(input)) {
    if (!has_extension(first, {".txt", ".text", ".raw", ".md"})) {
      return visit_lm_rows(path, files.size() == 1 ? &input : nullptr, options.text_column, visit,
                           log);
    }
    log.warn("{} looks like JSON, but is learnt as plain text; name it .jsonl to use its rows",
             first.string());
  }
  if (const auto rows = std::ranges::find_if(files, is_file_of_rows); rows != files.end()) {
    throw InputError("{} holds rows, but {} is plain text; a split must be one or the other",
                     rows->string(), first.string());
  }
  if (!options.text_column.empty()) {
    log.warn("--text_column has no effect on {}, which is plain text", path.string());
  }
  visit_lm_lines(input, options.keep_linebreaks, visit);
  for (size_t i = 1; i < files.size(); ++i) {
    TextInput next(files[i]);
    visit_lm_lines(next, options.keep_linebreaks, visit);
  }
  return "line";
}

}  // namespace lockstep
