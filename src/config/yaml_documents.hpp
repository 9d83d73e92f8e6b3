// YAML text as the library's nodes.
#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

namespace lockstep {

// An error names `path`, the line and the column.
std::vector<YAML::Node> yaml_documents(const std::string& text, const std::string& path);

}  // namespace lockstep
