#include "lockstep/data/text_records.hpp"

#include <algorithm>

#include "lockstep/data/csv.hpp"

namespace lockstep {
namespace {

// Under a name that does not tell, such as Excel's .txt or a pipe's, a table shows in its header.
bool holds_table(TextInput& input) {
  const std::string extension = format_extension(input.name());
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return false;
  if (is_named_as_table(input.name())) return !opens_json_rows(input);
  constexpr size_t longest_header = 4096;
  std::string_view line = input.peek(longest_header).substr(0, longest_header);
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t\n")));
  line = line.substr(0, line.find('\n'));
  return line.find_first_of("{[</") != 0 && line.find_first_of(",;\t") != line.npos;
}

}  // namespace

void for_each_text_record(TextInput& input, const Record::Visitor& visit) {
  (holds_table(input) ? for_each_table_record : for_each_json_record)(input, visit);
}

}  // namespace lockstep
