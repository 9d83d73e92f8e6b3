#include "column_features.hpp"

#include <set>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// Null if `object` is none, or has no such member.
const Json* member_of(const Json* object, const char* name) {
  if (object == nullptr || !object->is_object()) return nullptr;
  const auto found = object->find(name);
  return found == object->end() ? nullptr : &*found;
}

std::string type_of_feature(const Json& feature) {
  const Json* const type = member_of(&feature, "_type");
  return type != nullptr && type->is_string() ? type->get<std::string>() : "";
}

bool has_class_names(const Json& feature) {
  const Json* const names = member_of(&feature, "names");
  return type_of_feature(feature) == "ClassLabel" && names != nullptr && names->is_array();
}

// Classes are told apart by their names, so each needs one of its own. Tasks trim a row's label, so
// a name with blanks around it would match no row.
void make_names_distinct(Json& feature) {
  if (has_class_names(feature)) {
    std::set<std::string> taken{""};
    Json& names = feature["names"];
    for (size_t id = 0; id < names.size(); ++id) {
      std::string name = names[id].is_string() ? names[id].get<std::string>() : names[id].dump();
      name.erase(name.find_last_not_of(" \t\r\n") + 1);
      name.erase(0, name.find_first_not_of(" \t\r\n"));
      while (!taken.insert(name).second) name += fmt::format("{}({})", name.empty() ? "" : " ", id);
      names[id] = name;
    }
  } else if (feature.is_structured()) {
    for (Json& inner : feature) make_names_distinct(inner);
  }
}

void decode_feature(const Json& feature, Json& value, const std::string& place) {
  const std::string type = type_of_feature(feature);
  const Json* const item = feature.is_array() && !feature.empty() ? &feature.front()
                           : type.empty()                         ? nullptr
                                                                  : member_of(&feature, "feature");
  if (has_class_names(feature) && value.is_number_integer()) {
    const Json& names = feature["names"];
    const auto id = value.get<int64_t>();
    if (id >= std::ssize(names)) {
      throw InputError("{}: its class is {}, but the file names only {} classes", place, id,
                       names.size());
    }
    value = id < 0 ? Json() : names[id];
  } else if (type == "Json" && value.is_string()) {
    value = parse_json(value.get<std::string>(), place);
  } else if (item != nullptr && value.is_array()) {
    for (Json& inner : value) decode_feature(*item, inner, place);
  } else if (type.empty() && feature.is_object() && value.is_object()) {
    for (const auto& field : value.items()) {
      const auto found = feature.find(field.key());
      if (found != feature.end()) decode_feature(*found, field.value(), place);
    }
  }
}

}  // namespace

ColumnFeatures::ColumnFeatures(std::string_view metadata, const std::string& file) {
  const auto names_type = [&](const char* type) { return metadata.find(type) != metadata.npos; };
  if (!names_type("\"ClassLabel\"") && !names_type("\"Json\"")) return;
  const Json all = parse_json(metadata, file + ", its huggingface metadata");
  const Json* const features = member_of(member_of(&all, "info"), "features");
  if (features == nullptr || !features->is_object()) return;
  features_ = *features;
  make_names_distinct(features_);
}

std::vector<std::string> ColumnFeatures::classes_of(const std::string& column) const {
  const Json* const feature = member_of(&features_, column.c_str());
  if (feature == nullptr || !has_class_names(*feature)) return {};
  return (*feature)["names"].get<std::vector<std::string>>();
}

void ColumnFeatures::decode(Json& row, const std::string& place) const {
  if (!features_.empty()) decode_feature(features_, row, place);
}

}  // namespace lockstep
