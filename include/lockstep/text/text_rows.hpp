// Reads the texts to tokenize from plain lines or from JSON Lines.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>

#include "lockstep/base/log.hpp"

namespace lockstep {

// `automatic` goes by the name's extension, or failing that by whether the first line is an object.
enum class TextFormat : uint8_t { automatic, lines, json_lines };

struct TextRow {
  std::string text;
  std::optional<std::string> text_pair;

  bool operator==(const TextRow&) const = default;
};

// Calls `take` for each row as it is read. An InputError from `take` is given the row's place.
void read_text_rows(std::istream& input, const std::string& name, TextFormat format, Log& log,
                    const std::function<void(const TextRow&)>& take);

}  // namespace lockstep
