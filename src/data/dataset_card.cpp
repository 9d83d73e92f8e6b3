#include "dataset_card.hpp"

#include <yaml-cpp/yaml.h>

#include "lockstep/base/error.hpp"
#include "lockstep/data/text_file.hpp"

namespace lockstep {
namespace {

constexpr int64_t largest_card = int64_t{16} << 20;
constexpr int most_card_values = 1'000'000;  // Aliases can make a small file into a vast list.

// With the line breaks before it, so that a line's number is the file's.
std::string front_matter(const std::string& text) {
  const size_t fence = text.find_first_not_of(" \t\n");
  if (fence == std::string::npos || text.compare(fence, 3, "---") != 0) return "";
  const size_t end = text.find("\n---", fence);
  return end == std::string::npos ? "" : text.substr(0, end + 1).erase(fence, 3);
}

class CardReader {
 public:
  explicit CardReader(std::string file) : file_(std::move(file)) {}

  std::vector<DatasetConfig> configs_in(const YAML::Node& card) {
    if (!card.IsMap() || !card["configs"] || card["configs"].IsNull()) return {};
    if (!card["configs"].IsSequence()) refuse(card["configs"], "configs should be a list");
    std::vector<DatasetConfig> configs;
    for (const YAML::Node& node : card["configs"]) configs.push_back(config_in(node));
    return configs;
  }

 private:
  DatasetConfig config_in(const YAML::Node& node) {
    if (!node.IsMap() || !node["config_name"]) refuse(node, "a config needs a config_name");
    DatasetConfig config;
    for (const auto& item : node) {
      const std::string key = word(item.first);
      if (item.second.IsNull()) continue;
      if (key == "config_name") {
        config.name = word(item.second);
      } else if (key == "default") {
        config.is_default = item.second.as<bool>(false);
      } else if (key == "data_dir") {
        config.data_dir = word(item.second);
      } else if (key == "data_files") {
        config.splits = splits_in(item.second);
      } else if (key != "description" && key != "version") {
        config.other_settings.push_back(key);
      }
    }
    return config;
  }

  std::vector<SplitPatterns> splits_in(const YAML::Node& node) {
    if (!node.IsSequence() || node.size() == 0 || !node[0].IsMap()) return {{"train", words(node)}};
    std::vector<SplitPatterns> splits;
    for (const YAML::Node& item : node) {
      if (!item.IsMap() || !item["split"] || !item["path"]) {
        refuse(item, "each of data_files needs a split and a path");
      }
      splits.push_back({word(item["split"]), words(item["path"])});
    }
    return splits;
  }

  std::vector<std::string> words(const YAML::Node& node) {
    if (!node.IsSequence() || node.size() == 0) return {word(node)};
    std::vector<std::string> list;
    for (const YAML::Node& item : node) list.push_back(word(item));
    return list;
  }

  std::string word(const YAML::Node& node) {
    if (++values_ > most_card_values) refuse(node, "there are more than 1,000,000 values");
    if (!node.IsScalar() || node.Scalar().size() > 1024) refuse(node, "expected a name or a path");
    return node.Scalar();
  }

  [[noreturn]] void refuse(const YAML::Node& node, std::string_view why) const {
    throw InputError("{}, line {}: {}", file_, node.Mark().line + 1, why);
  }

  std::string file_;
  int values_ = 0;
};

}  // namespace

std::vector<DatasetConfig> read_dataset_configs(const fs::path& card) {
  if (File::open(card).size() > largest_card) {
    throw InputError("{}: it is larger than 16 MiB, which no data set's card is", card.string());
  }
  const std::string text = with_unix_line_ends(read_text_file(card));
  const std::string yaml = card.extension() == ".md" ? front_matter(text) : text;
  try {
    return CardReader(card).configs_in(YAML::Load(yaml));
  } catch (const YAML::Exception& error) {
    throw InputError("{}, line {}: its YAML cannot be read: {}", card.string(), error.mark.line + 1,
                     error.msg);
  }
}

}  // namespace lockstep
