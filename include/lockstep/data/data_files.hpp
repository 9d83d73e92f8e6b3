// One name for the files of a split, and whether they are Parquet or Arrow files.
#pragma once

#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

// The files that for_each_record reads for `source`, in order, and at least one. `source` is a
// file, a pattern such as data/train-*.parquet or data/{a,b}.jsonl, a folder from save_to_disk, or
// a folder of one split's Parquet or Arrow files. Anything else is returned as it is.
std::vector<fs::path> files_of(const fs::path& source);

// A short `source` that gives these files in this order.
std::string source_name(const std::vector<fs::path>& files);

// By its name or its first bytes. A pipe is not opened.
bool is_columnar(const fs::path& file);

// The names of the classes of a Parquet or Arrow source's ClassLabel column, by id; otherwise none.
// In a record, such a column holds the name.
std::vector<std::string> declared_classes(const fs::path& source, const std::string& column);

}  // namespace lockstep
