// A data file in any encoding, read as CSV, as TSV, as JSON and as questions.
#include "harness.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/data/squad.hpp"
#include "lockstep/data/text_records.hpp"

namespace lockstep {
namespace {

// Every row with its place; or "refused". `piece` is how many bytes arrive at a time.
std::string rows_in_pieces(const std::string& name, std::string_view file, size_t piece) {
  const auto source = [&](std::span<char> into) {
    const size_t count = file.copy(into.data(), std::min(piece, into.size()));
    file.remove_prefix(count);
    return count;
  };
  std::string rows;
  try {
    TextInput input{ByteInput(name, source)};
    // dump() throws unless the text is valid UTF-8.
    for_each_text_record(input,
                         [&](const Record& row) { rows += row.place() + row.json().dump(); });
  } catch (const InputError&) {
    return "refused";
  }
  return rows;
}

}  // namespace

// In place of the one that also reads Parquet and the Hub's data sets.
void for_each_record(const fs::path& path, const Record::Visitor& visit) {
  TextInput input(path);
  for_each_text_record(input, visit);
}

void fuzzing::read_input(std::string_view input) {
  for (const char* name : {"a.csv", "a.tsv", "a.json"}) {
    const std::string whole = rows_in_pieces(name, input, SIZE_MAX);
    // A format's signature is looked for only in the first piece.
    require(whole == "refused" || whole == rows_in_pieces(name, input, 1 + (input.size() % 97)),
            "the rows depend on how the bytes arrive");
  }
  read_qa_rows(write_input("questions", input));
}

}  // namespace lockstep
