// The records of a JSON, JSON Lines, CSV or TSV file, each with its place for messages.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

// A JSON object in a data file. A field that is missing or of the wrong type is an InputError.
class Record {
 public:
  using Visitor = std::function<void(const Record&)>;

  // `value` must outlive the record.
  Record(const Json& value, std::string place);
  // A row of a CSV or TSV file. Every field is a string, and since people type the headers, a field
  // is also found in another case and with a space or hyphen for "_": "File Name" is "file_name".
  static Record of_table(const Json& cells, std::string place) {
    Record record(cells, std::move(place));
    record.is_of_table_ = true;
    return record;
  }
  // Whoever copies json() to make a record of it later must keep this too.
  bool is_of_table() const { return is_of_table_; }

  // "train.jsonl, line 812" or "dev.json, data[3]".
  const std::string& place() const { return place_; }
  const Json& json() const { return *value_; }

  // Null if the field is missing or holds null.
  const Json* find(std::string_view field) const;
  const Json& get(std::string_view field) const;
  const std::string& text(std::string_view field) const;
  // Visits the objects in a field that holds a list of them.
  void for_each(std::string_view field, const Visitor& visit) const;

  // `field` holds `found`, and should hold `expected`, such as "a string".
  [[noreturn]] void fail_on_type(std::string_view field, const Json& found,
                                 std::string_view expected) const;

 private:
  const Json* value_;
  std::string place_;
  bool is_of_table_ = false;
};

// Visits each line of JSON Lines, each item of a top-level list, each item under "data", or each
// row of a table. The file is read once, as a TextInput, and one record is in memory at a time: a
// record lives only until `visit` returns, and a fault late in the file is thrown after the visits
// before it. To stop early, throw from `visit`.
void for_each_record(const fs::path& path, const Record::Visitor& visit);

}  // namespace lockstep
