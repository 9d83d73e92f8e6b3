#include "lockstep/data/records.hpp"

#include "lockstep/data/text_records.hpp"

namespace lockstep {

void for_each_record(const fs::path& path, const Record::Visitor& visit) {
  TextInput input(path);
  for_each_text_record(input, visit);
}

}  // namespace lockstep
