// YAML text as the library's nodes.
#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

namespace lockstep {

// An error names `path`, the line and the column. The documents are small and shallow enough to be
// walked by recursion, with their aliases written out.
std::vector<YAML::Node> yaml_documents(const std::string& text, const std::string& path);

std::vector<YAML::Node> read_yaml_documents(const std::string& path);

}  // namespace lockstep
