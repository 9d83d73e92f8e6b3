#include "shard_index.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"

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

void for_each_shard(const fs::path& index,
                    const std::function<std::set<std::string>(const fs::path&)>& open) {
  for (const auto& [shard, promised] : read_shard_index(index)) {
    const fs::path path = index.parent_path() / shard;
    if (!is_there(path)) {
      throw InputError("{}: the shard {} is missing; download or copy the model again",
                       index.string(), shard);
    }
    const std::set<std::string> held = open(path);
    for (const std::string& name : promised) {
      if (held.contains(name)) continue;
      throw InputError("{}: {} is placed in {}, which does not hold it", index.string(), name,
                       shard);
    }
  }
}

}  // namespace lockstep
