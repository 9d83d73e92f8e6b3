// What the `datasets` library notes about a file's columns, and what follows from it for a row.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/json.hpp"

namespace lockstep {

class ColumnFeatures {
 public:
  ColumnFeatures() = default;
  // `metadata` is the schema's entry "huggingface".
  ColumnFeatures(std::string_view metadata, const std::string& file);

  std::vector<std::string> classes_of(const std::string& column) const;
  // A ClassLabel becomes its name, or null if it is negative. A Json's text becomes its value.
  void decode(Json& row, const std::string& place) const;

 private:
  Json features_ = Json::object();
};

}  // namespace lockstep
