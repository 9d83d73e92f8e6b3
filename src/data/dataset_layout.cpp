#include "dataset_layout.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "dataset_card.hpp"
#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "split_patterns.hpp"

namespace lockstep {
namespace {

constexpr size_t configs_shown = 12;
constexpr int deepest_data_folder = 16;

// Of two that are as common as each other, the earlier is taken.
enum class DataKind : uint8_t { parquet, arrow, json, csv, text, image, archive, metadata, none };

DataKind data_kind_of(const std::string& file) {
  constexpr std::array<std::string_view, 7> extensions{
      ".parquet.",    ".arrow.", ".jsonl.json.ndjson.",
      ".csv.tsv.",    ".txt.",   ".jpg.jpeg.png.webp.bmp.tif.tiff.",
      ".zip.tar.tgz."};
  const std::string name = file.substr(file.rfind('/') + 1);
  for (const char* other : {"config.json", "dataset_info.json", "dataset_infos.json",
                            "dataset_dict.json", "dummy_data.zip"}) {
    if (name == other) return DataKind::none;
  }
  if (name == "metadata.csv" || name == "metadata.jsonl") return DataKind::metadata;
  // The last extension that is known counts: train.jsonl.gz is JSON.
  for (fs::path rest = lower_case(name); rest.has_extension(); rest = rest.stem()) {
    const std::string extension = rest.extension().string() + ".";
    for (size_t kind = 0; kind < extensions.size(); ++kind) {
      if (extensions[kind].find(extension) != std::string_view::npos) return DataKind(kind);
    }
  }
  return DataKind::none;
}

void list_folder(const fs::path& folder, const std::string& prefix, bool with_subfolders,
                 std::vector<std::string>& files) {
  if (std::count(prefix.begin(), prefix.end(), '/') > deepest_data_folder) {
    throw InputError("{}: folders are nested more than {} deep here; does a link lead in a circle?",
                     folder.string(), deepest_data_folder);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    std::error_code unknown;
    if (!entry.is_directory(unknown)) {
      files.push_back(prefix + name);
    } else if (with_subfolders && !name.starts_with('.')) {
      list_folder(entry.path(), prefix + name + "/", with_subfolders, files);
    }
  }
  heartbeat();
}

// Other Arrow files beside them are what map() has cached. None if save_to_disk did not write it.
std::optional<SplitFiles> saved_split(const DatasetTree& tree, const std::string& name,
                                      const std::string& folder) {
  const std::string state_file = folder + std::string(saved_dataset_name);
  if (!tree.has(state_file)) return std::nullopt;
  const Json state = read_json(tree.open(state_file));
  if (!state.is_object() || !state.contains("_data_files")) return std::nullopt;
  SplitFiles split{name};
  for (const Json& entry : state["_data_files"]) {
    if (!entry.is_object() || !entry.contains("filename") || !entry["filename"].is_string()) {
      throw InputError("{}, {}: each of _data_files needs a filename", tree.name, state_file);
    }
    split.files.push_back(folder + entry["filename"].get<std::string>());
    if (!tree.has(split.files.back())) split.absent = split.files.back();
  }
  if (split.files.empty()) split.absent = folder + "*.arrow";
  return split;
}

std::vector<SplitFiles> saved_splits(const DatasetTree& tree) {
  if (auto only = saved_split(tree, "train", "")) return {*only};
  if (!tree.has(std::string(saved_splits_name))) return {};
  std::vector<SplitFiles> splits;
  const Json names =
      read_json_object(tree.open(std::string(saved_splits_name))).value("splits", Json());
  for (const Json& entry : names) {
    if (!entry.is_string())
      throw InputError("{}, {}: splits should be names", tree.name, saved_splits_name);
    const auto& name = entry.get_ref<const std::string&>();
    const SplitFiles lost{.name = name, .absent = fmt::format("{}/{}", name, saved_dataset_name)};
    splits.push_back(saved_split(tree, name, name + "/").value_or(lost));
  }
  return splits;
}

std::vector<DatasetConfig> declared_configs(const DatasetTree& tree) {
  for (const char* card : {".huggingface.yaml", "README.md"}) {
    if (!tree.has(card)) continue;
    std::vector<DatasetConfig> configs = read_dataset_configs(tree.open(card));
    if (!configs.empty()) return configs;
  }
  return {};
}

// The Hub's Parquet copy of a data set has no card, and a folder for each config.
DatasetConfig undeclared_config(const DatasetTree& tree, const std::string& wanted) {
  const auto next = std::lower_bound(tree.files.begin(), tree.files.end(), wanted + "/");
  if (next != tree.files.end() && next->starts_with(wanted + "/")) return {.data_dir = wanted};
  if (wanted.empty() || wanted == "default") return {};
  throw InputError("{} has no config \"{}\": it declares none, and has no folder of that name",
                   tree.name, wanted);
}

DatasetConfig choose_config(const DatasetTree& tree, const std::string& wanted) {
  const std::vector<DatasetConfig> configs = declared_configs(tree);
  if (configs.empty()) return undeclared_config(tree, wanted);
  std::vector<std::string> names;
  for (const DatasetConfig& config : configs) {
    const bool is_default = configs.size() == 1 || config.is_default || config.name == "default";
    if (wanted.empty() ? is_default : config.name == wanted) return config;
    names.push_back(config.name);
  }
  if (wanted.empty()) {
    throw InputError("{} has several configs; choose one with --dataset_config_name: {}", tree.name,
                     join(names, configs_shown));
  }
  throw InputError("{} has no config \"{}\"; it has {}{}", tree.name, wanted,
                   join(names, configs_shown), suggestion(wanted, names));
}

SplitFiles match_split(const SplitPatterns& declared, const std::vector<std::string>& files,
                       const std::string& folder) {
  SplitFiles split{declared.name};
  std::set<std::string> taken;
  for (const std::string& pattern : declared.patterns) {
    const std::vector<std::string> found = files_matching(pattern, files);
    if (found.empty() && pattern.find_first_of("*[") == std::string::npos) {
      split.absent = folder + pattern;
    }
    for (const std::string& file : found) {
      if (taken.insert(file).second) split.files.push_back(folder + file);
    }
  }
  if (split.files.empty()) split.absent = folder + declared.patterns.front();
  return split;
}

// A data set is in one format: that of most of its files.
void keep_commonest_kind(const DatasetTree& tree, std::vector<SplitFiles>& splits) {
  std::array<int64_t, size_t(DataKind::metadata) + 1> counts{};
  for (const SplitFiles& split : splits) {
    for (const std::string& file : split.files) ++counts.at(size_t(data_kind_of(file)));
  }
  const auto* const most = std::max_element(counts.begin(), counts.end() - 1);
  if (*most == 0) return;
  const auto kind = DataKind(most - counts.begin());
  if (kind == DataKind::archive) {
    throw InputError(
        "{}: its data is in zip or tar archives, which are not read; unpack them, or for a data "
        "set on the Hub try its Parquet copy: --dataset_revision refs/convert/parquet",
        tree.name);
  }
  for (SplitFiles& split : splits) {
    split.of_images = kind == DataKind::image;
    for (std::string& file : std::exchange(split.files, {})) {
      const DataKind own = data_kind_of(file);
      const bool belongs = own == kind || (split.of_images && own == DataKind::metadata);
      (belongs ? split.files : split.left_out).push_back(std::move(file));
    }
  }
}

[[noreturn]] void refuse_as_without_data(const DatasetTree& tree) {
  if (!files_matching("*.py", tree.files).empty()) {
    throw InputError(
        "{}: it is made by a Python script, which is never run; for a data set on the Hub try its "
        "Parquet copy: --dataset_revision refs/convert/parquet",
        tree.name);
  }
  throw InputError("{}: it holds no Parquet, Arrow, JSON, CSV, text or image files", tree.name);
}

}  // namespace

bool DatasetTree::has(const std::string& file) const {
  return std::binary_search(files.begin(), files.end(), file);
}

DatasetTree folder_tree(const fs::path& folder, bool with_subfolders) {
  DatasetTree tree{.name = folder,
                   .open = [folder](const std::string& file) { return folder / file; }};
  try {
    list_folder(folder, "", with_subfolders, tree.files);
  } catch (const fs::filesystem_error& error) {
    throw InputError("{}: {}", error.path1().string(), error.code().message());
  }
  std::sort(tree.files.begin(), tree.files.end());
  return tree;
}

std::vector<SplitFiles> find_splits(const DatasetTree& tree, const std::string& config, Log& log) {
  const DatasetConfig chosen = choose_config(tree, config);
  if (chosen.splits.empty() && chosen.data_dir.empty()) {
    if (auto saved = saved_splits(tree); !saved.empty()) return saved;
  }
  if (!chosen.other_settings.empty()) {
    log.warn("{}: these settings of its config {} are not applied: {}", tree.name, chosen.name,
             join(chosen.other_settings));
  }
  std::string folder = (fs::path(chosen.data_dir) / "").lexically_normal();
  if (folder == "." || folder == "./") folder.clear();
  std::vector<std::string> files;
  for (const std::string& file : tree.files) {
    if (file.starts_with(folder) && data_kind_of(file) != DataKind::none) {
      files.push_back(file.substr(folder.size()));
    }
  }
  if (chosen.splits.empty() && files_matching("**", files).empty()) refuse_as_without_data(tree);
  std::vector<SplitFiles> splits;
  for (const SplitPatterns& split :
       chosen.splits.empty() ? usual_split_patterns(files) : chosen.splits) {
    splits.push_back(match_split(split, files, folder));
  }
  keep_commonest_kind(tree, splits);
  return splits;
}

void require_files(const DatasetTree& tree, const SplitFiles& split) {
  if (!split.absent.empty()) {
    throw InputError("{}: its {} split needs {}, but it has no such data file", tree.name,
                     split.name, split.absent);
  }
  if (split.files.empty()) {
    throw InputError("{}: its {} split, {}, is in another format than most of its files", tree.name,
                     split.name, join(split.left_out, 3));
  }
}

std::optional<std::string> find_missing_shard(const std::vector<std::string>& files) {
  const std::set<std::string> all(files.begin(), files.end());
  std::set<std::string> stems;
  for (const std::string& file : files) {
    const size_t of = file.rfind("-of-");
    if (of == std::string::npos || of < 6 || file[of - 6] != '-') continue;
    const auto count = parse_natural(file.substr(of + 4, 5));
    const std::string stem = file.substr(0, of - 5);
    if (!count || !stems.insert(stem + file.substr(of, 9)).second) continue;
    const auto name_of_shard = [&](int64_t i) {
      return fmt::format("{}{:05}{}", stem, i, file.substr(of, 9));
    };
    // What follows the count may differ from shard to shard.
    const auto is_present = [&](int64_t i) {
      const auto next = all.lower_bound(name_of_shard(i));
      return next != all.end() && next->starts_with(name_of_shard(i));
    };
    const int64_t first = is_present(*count) ? 1 : 0;  // Some tools count from 1.
    for (int64_t i = first; i < first + *count; ++i) {
      if (!is_present(i)) return name_of_shard(i) + fs::path(file).extension().string();
    }
  }
  return std::nullopt;
}

bool stays_inside(const std::string& path) {
  const std::string framed = "/" + path + "/";
  return !path.empty() && path[0] != '/' && framed.find("/../") == std::string::npos &&
         path.find('\0') == std::string::npos;
}

}  // namespace lockstep
