#include "documents.hpp"

#include <yaml-cpp/yaml.h>

#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/text_input.hpp"
#include "yaml_documents.hpp"

namespace lockstep {
namespace {

// No config is deeper.
constexpr int deepest = 16;

void check_depth(const Json& value, const std::string& origin, int depth = 0) {
  if (depth > deepest) throw InputError("{}: the values are nested too deeply", origin);
  if (!value.is_structured()) return;
  for (const Json& child : value) check_depth(child, origin, depth + 1);
}

Json read_flag_object(const std::string& path) {
  Json value = parse_json(TextInput(path).take_rest(input_limits::flag_file_bytes), path);
  if (value.is_object()) return value;
  throw InputError("{}: expected a JSON object, but found {}", path, value.type_name());
}

bool has_ending(const std::string& path, const std::string& ending) {
  const std::string name = lower_case(path);
  return name.ends_with(ending) || name.ends_with(ending + ".gz");
}

std::string word_of(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_string()) return value.get<std::string>();
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Setting setting_of(const std::string& name, const Json& value, const std::string& origin) {
  Setting setting{.name = name, .origin = origin, .is_list = value.is_array()};
  if (!setting.is_list) {
    setting.words = {word_of(value)};
    return setting;
  }
  for (const Json& item : value) setting.words.push_back(word_of(item));
  return setting;
}

std::vector<Setting> settings_of(const Json& object, const std::string& origin) {
  check_depth(object, origin);
  std::vector<Setting> settings;
  for (const auto& [key, value] : object.items())
    settings.push_back(setting_of(key, value, origin));
  return settings;
}

// Scalars stay text, and the option decides what they mean: so `no` is a strategy as well as false.
Json json_of(const YAML::Node& node) {
  if (node.IsScalar()) return node.Scalar();
  Json value;
  if (node.IsSequence()) {
    value = Json::array();
    for (const auto& item : node) value.push_back(json_of(item));
  } else if (node.IsMap()) {
    value = Json::object();
    for (const auto& item : node) {
      value[item.first.Scalar()] = json_of(item.second);
    }
  }
  return value;
}

std::vector<Setting> read_yaml(const std::string& path) {
  std::vector<Setting> settings;
  const auto place_of = [&](const YAML::Node& node) {
    return fmt::format("{}, line {}", path, node.Mark().line + 1);
  };
  for (const YAML::Node& document : read_yaml_documents(path)) {
    if (document.IsNull()) continue;
    if (!document.IsMap()) {
      throw InputError("{}: expected lines of the form `name: value`", place_of(document));
    }
    for (const auto& item : document) {
      const std::string origin = place_of(item.first);
      settings.push_back(setting_of(item.first.Scalar(), json_of(item.second), origin));
    }
  }
  return settings;
}

void add_leaves(const Json& object, const std::string& prefix, const std::string& origin,
                std::vector<Setting>& leaves) {
  for (const auto& [key, value] : object.items()) {
    if (value.is_object()) {
      add_leaves(value, prefix + key + ".", origin, leaves);
    } else {
      leaves.push_back(setting_of(prefix + key, value, origin));
    }
  }
}

}  // namespace

bool is_flag_file(const std::string& path) {
  return has_ending(path, ".json") || has_ending(path, ".yaml") || has_ending(path, ".yml");
}

std::vector<Setting> read_flag_file(const std::string& path) {
  if (!has_ending(path, ".json")) return read_yaml(path);
  return settings_of(read_flag_object(path), path);
}

std::vector<Setting> read_settings(std::string_view text, const std::string& origin) {
  const Json object = parse_json(text, origin);
  if (!object.is_object()) throw InputError("{}: expected a JSON object", origin);
  return settings_of(object, origin);
}

std::vector<Setting> read_leaves(const Setting& setting) {
  const std::string text = setting.path();
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) return {};
  const bool is_inline = text[first] == '{';
  if (!is_inline && !is_there(text)) {
    setting.refuse("there is no such file, and inline JSON would begin with {");
  }
  const std::string origin = is_inline ? setting.label() : text;
  const Json object = is_inline ? parse_json(text, origin) : read_flag_object(text);
  check_depth(object, origin);
  std::vector<Setting> leaves;
  add_leaves(object, "", origin, leaves);
  return leaves;
}

}  // namespace lockstep
