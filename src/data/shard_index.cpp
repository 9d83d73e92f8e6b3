#include "shard_index.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep {
namespace {

bool is_plain_file_name(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find('/') == std::string::npos &&
         name.find('\0') == std::string::npos;
}

}  // namespace

std::map<std::string, std::vector<std::string>> read_shard_index(const fs::path& path) {
  const Json index = read_json_object(path);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object() || map->empty()) {
    throw InputError("{}: expected a \"weight_map\" from tensor names to files", path.string());
  }
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& [tensor, file] : map->items()) {
    if (!file.is_string() || !is_plain_file_name(file.get<std::string>())) {
      throw InputError("{}: {} is placed in {}, which is not the name of a file in that folder",
                       path.string(), tensor, file.is_primitive() ? file.dump() : file.type_name());
    }
    shards[file.get<std::string>()].push_back(tensor);
  }
  return shards;
}

}  // namespace lockstep
