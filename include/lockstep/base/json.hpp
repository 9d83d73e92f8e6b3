// JSON files, with errors that name the file, line and column.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

// `origin` names the text in an error, and `first_line` is where in it the text begins.
// Takes a byte-order mark, comments, and the NaN and Infinity that Python writes (read as null).
Json parse_json(std::string_view text, std::string_view origin, int64_t first_line = 1);

Json read_json(const fs::path& path);

// As read_json, and refuses anything but an object.
Json read_json_object(const fs::path& path);

void write_json(const fs::path& path, const Json& value, int indent = 2);

}  // namespace lockstep
