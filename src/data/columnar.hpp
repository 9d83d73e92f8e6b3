// The rows of a Parquet or Arrow file, as the records that JSON Lines would give.
#pragma once

#include "lockstep/data/records.hpp"

namespace lockstep {

void for_each_columnar_record(const fs::path& file, const Record::Visitor& visit);

}  // namespace lockstep
