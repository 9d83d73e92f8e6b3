// Short ways to parse a command line in a test.
#pragma once

#include <gmock/gmock.h>

#include <sstream>
#include <string>
#include <vector>

#include "lockstep/base/wording.hpp"
#include "lockstep/config/train_options.hpp"
#include "support/files.hpp"

namespace lockstep::testing {

using Words = std::vector<std::string>;

// `line` split at its spaces, then `more` as they are.
inline Words words_of(const std::string& line, const Words& more = {}) {
  Words words;
  std::istringstream stream(line);
  for (std::string word; stream >> word;) words.push_back(word);
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The least that trains, then these flags, on two ranks.
inline TrainOptions parse(const std::string& flags, const Words& more = {}) {
  return parse_train_options(
      words_of("--model_name_or_path m --train_file t --do_train " + flags, more), 2);
}

inline std::string error_of(const std::string& flags, const Words& more = {}) {
  return input_error_of([&] { parse(flags, more); });
}

inline std::string notes_of(const std::string& flags, const Words& more = {}) {
  return join(parse(flags, more).notes);
}

}  // namespace lockstep::testing
