#include "lockstep/data/data_files.hpp"

#include <glob.h>

#include <algorithm>
#include <memory>
#include <set>

#include "dataset_layout.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/remarks.hpp"
#include "split_patterns.hpp"

namespace lockstep {
namespace {

constexpr std::string_view pattern_marks = "*?[{";

std::string without_special_meaning(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("*?[]{},\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

// The first of `marks`, from `at` on, that has no backslash before it.
size_t find_mark(const std::string& pattern, std::string_view marks, size_t at) {
  for (; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
    if (marks.find(pattern[at]) != std::string_view::npos) return at;
  }
  return std::string::npos;
}

// glob() knows braces too, but passes over a choice that matches nothing.
std::vector<std::string> choices_in(const std::string& pattern) {
  const size_t open = find_mark(pattern, "{", 0);
  const size_t close = find_mark(pattern, "}", open);
  if (close == std::string::npos) return {pattern};
  std::vector<std::string> choices;
  for (size_t begin = open + 1; begin <= close;) {
    const size_t end = find_mark(pattern, ",}", begin);
    choices.push_back(pattern.substr(0, open) + pattern.substr(begin, end - begin) +
                      pattern.substr(close + 1));
    begin = end + 1;
  }
  return choices;
}

std::vector<fs::path> globbed(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::sort(names.begin(), names.end());
  return {names.begin(), names.end()};
}

// The rules for splits pass over extra.parquet if train.parquet is beside it.
void check_folder_is_whole(const DatasetTree& tree, const SplitFiles& split) {
  const std::set<std::string> taken(split.files.begin(), split.files.end());
  for (const std::string& file : files_matching("*", tree.files)) {
    if (taken.contains(file)) continue;
    throw InputError(
        "{}: by its name or format, {} is not of one split with {}; give the files as a pattern",
        tree.name, file, split.files.front());
  }
  if (const auto shard = find_missing_shard(split.files)) {
    remark(fmt::format("warning: {}: it lacks the shard {}", tree.name, *shard));
  }
}

std::vector<fs::path> files_in_folder(const fs::path& folder) {
  DatasetTree tree = folder_tree(folder, /*with_subfolders=*/false);
  std::erase_if(tree.files, [](const fs::path& name) {
    return name != saved_dataset_name && name != saved_splits_name &&
           name.extension() != ".parquet" && name.extension() != ".arrow";
  });
  if (tree.files.empty()) return {folder};
  Log silent;
  std::vector<SplitFiles> splits;
  if (!tree.has(std::string(saved_splits_name))) splits = find_splits(tree, "", silent);
  if (splits.size() != 1) {
    throw InputError(
        "{}: it holds a data set's splits; give it as --dataset_name, or give one of them",
        folder.string());
  }
  require_files(tree, splits.front());
  if (!tree.has(std::string(saved_dataset_name))) check_folder_is_whole(tree, splits.front());
  std::vector<fs::path> files;
  for (const std::string& name : splits.front().files) files.push_back(folder / name);
  return files;
}

}  // namespace

std::vector<fs::path> files_of(const fs::path& source) {
  std::error_code unknown;
  if (fs::is_directory(source, unknown)) return files_in_folder(source);
  if (is_there(source) || source.string().find_first_of(pattern_marks) == std::string::npos) {
    return {source};
  }
  std::vector<fs::path> files;
  for (const std::string& choice : choices_in(source)) {
    const std::vector<fs::path> found = globbed(choice);
    if (found.empty()) throw InputError("{}: no such file, and none matches it", choice);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

std::string source_name(const std::vector<fs::path>& files) {
  const std::string& first = files.at(0).native();
  if (files.size() == 1) return first;
  size_t head = first.size();
  for (const fs::path& file : files) {
    while (file.native().compare(0, head, first, 0, head) != 0) --head;
  }
  // Neither a number nor a character is cut in two.
  const auto is_inside = [](unsigned char c) { return (c >= '0' && c <= '9') || c >= 0x80; };
  while (head > 0 && is_inside(first[head - 1])) --head;
  std::string_view tail = std::string_view(first).substr(head);
  for (const fs::path& file : files) {
    while (!std::string_view(file.native()).substr(head).ends_with(tail)) tail.remove_prefix(1);
  }
  while (!tail.empty() && is_inside(tail.front())) tail.remove_prefix(1);

  const std::string before = without_special_meaning(first.substr(0, head));
  const std::string after = without_special_meaning(tail);
  if (globbed(before + "*" + after) == files) return before + "*" + after;
  std::string choices;
  for (const fs::path& file : files) {
    const size_t length = file.native().size() - head - tail.size();
    choices += "," + without_special_meaning(file.native().substr(head, length));
  }
  return fmt::format("{}{{{}}}{}", before, choices.substr(1), after);
}

}  // namespace lockstep
