#include "lockstep/data/records.hpp"

#include "columnar.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/data/text_records.hpp"

namespace lockstep {

void for_each_record(const fs::path& path, const Record::Visitor& visit) {
  for (const fs::path& file : files_of(path)) {
    if (is_columnar(file)) {
      for_each_columnar_record(file, visit);
    } else {
      TextInput input(file);
      for_each_text_record(input, visit);
    }
  }
}

}  // namespace lockstep
