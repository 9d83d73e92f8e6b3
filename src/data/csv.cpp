#include "lockstep/data/csv.hpp"

#include "lockstep/data/text_records.hpp"

namespace lockstep {

void for_each_csv_record(const fs::path& path, const Record::Visitor& visit) {
  TextInput input(path);
  for_each_table_record(input, visit);
}

void for_each_row(const fs::path& path, const Record::Visitor& visit) {
  for_each_record(path, visit);
}

}  // namespace lockstep
