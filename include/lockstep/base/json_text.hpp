// JSON as people write it, with comments and trailing commas, in files of any encoding.
#pragma once

#include <string>
#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

// As parse_json, for text that begins in the middle of a line.
Json parse_json_at(std::string_view text, std::string_view origin, int64_t line, int64_t column);

// Puts spaces for comments and trailing commas, so that all else keeps its line and column. Checks
// nothing but the depth.
void make_standard_json(std::string& text, std::string_view origin);

// The file as Python's json module takes it, in UTF-8. One that is so already is unchanged.
std::string read_standard_json(const fs::path& path);

// A small file of a model's folder, fit to be saved for transformers: JSON is made standard, a chat
// template becomes UTF-8, and any other file is as it is.
std::string read_model_file(const fs::path& path);

}  // namespace lockstep
