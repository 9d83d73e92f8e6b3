#include "lockstep/config/typed_yaml.hpp"

#include <yaml-cpp/yaml.h>

#include <cmath>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "setting.hpp"
#include "yaml_documents.hpp"

namespace lockstep {
namespace {

Json typed_scalar(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  if (node.Tag() == "!" || node.Tag().ends_with(":str")) return text;
  const std::string lower = lower_case(text);
  if (lower == "true" || lower == "false") return lower == "true";
  if (text == "None") return nullptr;
  const std::optional<double> number = parse_real(text);
  if (!number) return text;
  const bool is_whole = lower.find_first_of(".e") == std::string::npos &&
                        !node.Tag().ends_with(":float") && std::abs(*number) <= 0x1p53;
  return is_whole ? Json(static_cast<int64_t>(*number)) : Json(*number);
}

class TypedReader {
 public:
  explicit TypedReader(std::string origin) : origin_(std::move(origin)) {}

  Json read(const YAML::Node& node) {
    if (node.IsScalar()) return typed_scalar(node);
    if (node.IsMap()) return read_map(node);
    if (!node.IsSequence()) return nullptr;
    Json list = Json::array();
    for (const auto& item : node) list.push_back(read(item));
    return list;
  }

 private:
  Json read_map(const YAML::Node& node) {
    Json own = Json::object();
    for (const auto& item : node) {
      if (!item.first.IsScalar()) refuse(item.first, "expected a name");
      const std::string& key = item.first.Scalar();
      if (own.contains(key)) refuse(item.first, name_without_value(key) + " is given twice");
      own[key] = read(item.second);
    }
    if (!own.contains("<<")) return own;
    const Json merged = own["<<"].is_array() ? own["<<"] : Json::array({own["<<"]});
    own.erase("<<");
    for (const Json& other : merged) {
      if (!other.is_object()) refuse(node, "<< merges only mappings");
      for (const auto& member : other.items()) own.emplace(member.key(), Json(member.value()));
    }
    return own;
  }

  [[noreturn]] void refuse(const YAML::Node& node, std::string_view why) const {
    throw InputError("{}, line {}: {}", origin_, node.Mark().line + 1, why);
  }

  std::string origin_;
};

}  // namespace

Json read_typed_yaml(const std::string& path) {
  std::vector<Json> documents;
  for (const YAML::Node& node : read_yaml_documents(path)) {
    if (!node.IsNull()) documents.push_back(TypedReader(path).read(node));
  }
  if (documents.empty()) throw InputError("{}: it is empty", path);
  if (documents.size() > 1) throw InputError("{}: it holds several documents, parted by ---", path);
  return documents.front();
}

std::optional<Json> parse_python_literal(const std::string& text) {
  if (Json::accept(text)) {
    if (Json value = parse_json(text, "the value"); value.is_structured()) return value;
  }
  // Python's literals are YAML, but for the backslashes that it doubles.
  std::string yaml;
  for (size_t at = 0; at < text.size(); at += text.compare(at, 2, "\\\\") == 0 ? 2 : 1) {
    yaml += text[at];
  }
  try {
    const std::vector<YAML::Node> documents = yaml_documents(yaml, "");
    Json value = documents.empty() ? Json() : TypedReader("").read(documents.front());
    return value.is_structured() ? std::optional(std::move(value)) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace lockstep
