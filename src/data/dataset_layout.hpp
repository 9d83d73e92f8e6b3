// Which of a data set's files make up which split, by the rules of the `datasets` library.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/base/log.hpp"

namespace lockstep {

// What save_to_disk writes for one split, and for several.
inline constexpr std::string_view saved_dataset_name = "state.json";
inline constexpr std::string_view saved_splits_name = "dataset_dict.json";

// A folder, or a repository on the Hub.
struct DatasetTree {
  std::string name;
  std::vector<std::string> files;  // Relative paths, sorted.
  // Where one of them can be read, after a download if need be.
  std::function<fs::path(const std::string&)> open;

  bool has(const std::string& file) const;
};

// Leaves out hidden folders.
DatasetTree folder_tree(const fs::path& folder, bool with_subfolders = true);

struct SplitFiles {
  std::string name;
  std::vector<std::string> files;
  bool of_images = false;             // Then `files` are images and their metadata.
  std::string absent;                 // A file or pattern that is declared and not there.
  std::vector<std::string> left_out;  // Matching files in another format than most.
};

// At least one. `config` is empty for the default.
std::vector<SplitFiles> find_splits(const DatasetTree& tree, const std::string& config, Log& log);

// Refuses a split that lacks a declared file.
void require_files(const DatasetTree& tree, const SplitFiles& split);

// The first shard that names such as train-00000-of-00003.parquet promise, and `files` lack.
std::optional<std::string> find_missing_shard(const std::vector<std::string>& files);

// Whether it is a path below a folder, whatever the folder is.
bool stays_inside(const std::string& path);

}  // namespace lockstep
