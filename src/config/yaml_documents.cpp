#include "yaml_documents.hpp"

#include <yaml-cpp/eventhandler.h>

#include <sstream>

#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {
namespace {

// Aliases can make a small file into a vast tree, and a node into its own child.
constexpr int most_yaml_levels = 17;  // A file's top, and a value of 16.
constexpr int most_yaml_values = 100'000;
constexpr size_t most_yaml_keys = 10'000;
constexpr size_t most_yaml_text = size_t{16} << 20;

class YamlBudget {
 public:
  explicit YamlBudget(const std::string& path) : path_(path) {}

  void spend_on(const YAML::Node& node, int level = 0) {
    if (level > most_yaml_levels) refuse(node, "the values are nested too deeply");
    if (++values_ > most_yaml_values) refuse(node, "there are more than 100,000 values");
    if (node.IsScalar()) bytes_ += node.Scalar().size();
    if (bytes_ > most_yaml_text) {
      refuse(node, "its aliases make more than 16 MiB of text");
    }
    if (node.IsMap() && node.size() > most_yaml_keys) refuse(node, "it has more than 10,000 keys");
    for (const auto& item : node) {
      if (node.IsMap()) spend_on(item.first, level + 1);
      spend_on(node.IsMap() ? item.second : static_cast<const YAML::Node&>(item), level + 1);
    }
  }

 private:
  [[noreturn]] void refuse(const YAML::Node& node, std::string_view why) const {
    throw InputError("{}, line {}: {}", path_, node.Mark().line + 1, why);
  }

  const std::string& path_;
  int values_ = 0;
  size_t bytes_ = 0;
};

// At a stray comma the library finds one empty document after another, until memory runs out.
class EndlessDocumentGuard final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "this cannot begin a value");
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

}  // namespace

std::vector<YAML::Node> yaml_documents(const std::string& text, const std::string& path) {
  std::vector<YAML::Node> documents;
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (EndlessDocumentGuard guard; parser.HandleNextDocument(guard);) continue;
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::BAD_FILE) {  // What it says at its own limit of depth.
      throw InputError("{}, line {}: the values are nested too deeply", path, error.mark.line + 1);
    }
    // After a colon the library quotes the text, which may be a token.
    throw InputError("{}, line {}, column {}: not valid YAML: {}", path, error.mark.line + 1,
                     error.mark.column + 1, error.msg.substr(0, error.msg.find(':')));
  }
  YamlBudget budget(path);
  for (const YAML::Node& document : documents) budget.spend_on(document);
  return documents;
}

std::vector<YAML::Node> read_yaml_documents(const std::string& path) {
  std::string text = TextInput(path).take_rest(input_limits::flag_file_bytes);
  // JSON is YAML, but its comments are not.
  const size_t first = text.find_first_not_of(" \t\n");
  if (format_extension(path) == ".json" && first == text.find_first_of("{/")) {
    make_standard_json(text, path);
  }
  return yaml_documents(text, path);
}

}  // namespace lockstep
