// Finds the source and the target in each row of a sequence-to-sequence file.
#pragma once

#include <functional>
#include <string>

#include "lockstep/tasks/task.hpp"
#include "split_source.hpp"

namespace lockstep {

struct PairRow {
  std::string source;
  std::string target;
  std::string place;
};

struct PairFile {
  int64_t rows = 0;  // Those that were visited: at least one.
  std::string source_field;
  std::string target_field;
  int64_t left_out = 0;
};

// A side of nothing but white space is made empty. A row with one is left out, unless the split is
// the test split, whose predictions must line up with the file.
PairFile visit_pair_file(Split split, const SplitSource& source, const Seq2SeqOptions& options,
                         const std::function<void(PairRow)>& visit, Log& log);

// The other file whose first row names the columns of `file`; empty if there is none.
std::string file_naming_columns(const std::string& file, const Seq2SeqOptions& options);

}  // namespace lockstep
