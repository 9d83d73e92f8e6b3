// Question-answering rows, from SQuAD's nested JSON, flat JSON or JSON Lines.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct Answer {
  std::string text;
  int64_t start = 0;  // In code points. The context holds `text` exactly there.

  bool operator==(const Answer&) const = default;
};

// All text is valid UTF-8.
struct QaRow {
  std::string id;
  std::string question;
  std::shared_ptr<const std::string> context;  // Neighbours with the same context share it.
  std::vector<Answer> answers;                 // None for a question that has no answer.
  bool labelled = false;                       // The row has an answers field, even an empty one.
  std::string place;  // "train.jsonl, line 812" or "dev.json, data[3].paragraphs[1].qas[0]"
};

// Every row of the file, in order, and at least one. The layout is told from the contents.
std::vector<QaRow> read_qa_rows(const fs::path& path);

// The same rows one at a time, keeping 8 bytes of each. An id that is used twice is refused only
// after the last visit.
void for_each_qa_row(const fs::path& path, const std::function<void(QaRow)>& visit);

}  // namespace lockstep
