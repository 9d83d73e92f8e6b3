#include "lockstep/data/named_dataset.hpp"

#include <algorithm>

#include "dataset_layout.hpp"
#include "hub_listing.hpp"
#include "hub_repository.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/data/records.hpp"

namespace lockstep {
namespace {

using SplitNames = std::vector<std::string>;

// `file` is needed, and is not in the cache.
struct NotCached : std::exception {
  explicit NotCached(std::string name) : file(std::move(name)) {}
  std::string file;
};

// The wanted splits, with every file opened. `all` gets the names of the others too.
std::vector<SplitFiles> open_splits(const DatasetTree& tree, const DatasetOptions& dataset,
                                    const SplitNames& wanted, SplitNames& all, Log& log) {
  std::vector<SplitFiles> splits;
  for (SplitFiles& split : find_splits(tree, dataset.config, log)) {
    all.push_back(split.name);
    if (std::find(wanted.begin(), wanted.end(), split.name) == wanted.end()) continue;
    require_files(tree, split);
    for (const std::string& file : split.files) tree.open(file);
    splits.push_back(std::move(split));
  }
  return splits;
}

// The task lists such a folder itself, so it must hold nothing but the split.
fs::path folder_of_images(const DatasetTree& tree, const SplitFiles& split, const fs::path& root) {
  std::string folder = split.files.front();
  for (const std::string& file : split.files) {
    while (!file.starts_with(folder)) folder.pop_back();
  }
  folder.erase(folder.rfind('/') + 1);
  std::vector<std::string> own = split.files;
  std::sort(own.begin(), own.end());
  const fs::path extension = fs::path(split.files.front()).extension();
  for (const std::string& file : tree.files) {
    const bool is_hidden = file.starts_with('.') || file.find("/.") != std::string::npos;
    if (is_hidden || !file.starts_with(folder) || !file.ends_with(extension.native())) continue;
    if (std::binary_search(own.begin(), own.end(), file)) continue;
    throw InputError(
        "{}: the images of its {} split share a folder with {}; each split needs its own",
        tree.name, split.name, file);
  }
  return root / folder;
}

// A downloaded table must not name files of the user's.
void check_image_names(const DatasetTree& tree, const SplitFiles& split, const fs::path& root) {
  for (const std::string& listed : split.files) {
    const fs::path file = listed;
    if (file.stem() != "metadata" || (file.extension() != ".csv" && file.extension() != ".jsonl"))
      continue;
    for_each_record(root / file, [&](const Record& row) {
      std::string name = row.text("file_name");
      std::replace(name.begin(), name.end(), '\\', '/');
      name = (file.parent_path() / name).lexically_normal();
      if (tree.has(name)) return;
      throw InputError("{}: its file_name is not one of the data set's files", row.place());
    });
  }
}

LocatedDataset describe_splits(const DatasetTree& tree, const fs::path& root,
                               const DatasetOptions& dataset, const SplitNames& wanted, Log& log) {
  LocatedDataset located;
  for (const SplitFiles& split : open_splits(tree, dataset, wanted, located.splits, log)) {
    if (!split.left_out.empty()) {
      log.warn("{}: left out of its {} split, as most of its files are in another format: {}",
               tree.name, split.name, join(split.left_out, 3));
    }
    if (const auto shard = find_missing_shard(split.files)) {
      log.warn("{}: its {} split lacks the shard {}", tree.name, split.name, *shard);
    }
    located.has_image_folders = split.of_images;
    if (split.of_images) {
      if (root != dataset.name) check_image_names(tree, split, root);
      located.sources[split.name] = folder_of_images(tree, split, root);
      continue;
    }
    std::vector<fs::path> files;
    files.reserve(split.files.size());
    for (const std::string& file : split.files) files.push_back(root / file);
    located.sources[split.name] = source_name(files);
  }
  return located;
}

class HubDataset {
 public:
  HubDataset(const DatasetOptions& dataset, const SplitNames& wanted, const HubOptions& options,
             Log& log)
      : dataset_(dataset),
        wanted_(wanted),
        repository_({RepositoryKind::dataset, dataset.name}, dataset.revision, options, log),
        cache_(repository_.cache()),
        commit_(cache_.commit_of(dataset.revision).value_or("")),
        log_(log) {}

  LocatedDataset locate() {
    repository_.refresh(missing_from_cache(), flags_of_dataset(dataset_),
                        [&](Patience patience) { update_cache(patience); });
    return describe_splits(tree_, cache_.snapshot(commit_), dataset_, wanted_, log_);
  }

 private:
  std::optional<std::string> missing_from_cache() {
    if (commit_.empty()) return "list of files";
    const fs::path snapshot = cache_.snapshot(commit_);
    std::optional<HubListing> listing = read_listing(cache_.listing(commit_));
    if (!listing && !is_there(snapshot)) return "list of files";
    tree_ = {dataset_.name, listing ? std::move(listing->files) : folder_tree(snapshot).files,
             [snapshot](const std::string& file) {
               if (!is_there(snapshot / file)) throw NotCached(file);
               return snapshot / file;
             }};
    try {
      Log silent;
      SplitNames all;
      const std::vector<SplitFiles> splits = open_splits(tree_, dataset_, wanted_, all, silent);
      return listing ? std::nullopt : missing_without_listing(splits);
    } catch (const NotCached& lack) {
      return lack.file;
    } catch (const InputError&) {
      if (listing && repository_.is_offline()) throw;
      return "data for these flags";  // A newer commit may have it.
    }
  }

  // Python's load_dataset leaves no listing. Only numbered shards then show that a split is whole.
  std::optional<std::string> missing_without_listing(const std::vector<SplitFiles>& splits) const {
    if (splits.size() < wanted_.size()) return "list of files";
    for (const SplitFiles& split : splits) {
      for (const std::string& file : split.files) {
        if (file.find("-of-") == std::string::npos) return "list of files";
      }
      if (auto shard = find_missing_shard(split.files)) return shard;
    }
    return std::nullopt;
  }

  // The revision moves last, so that a failed update leaves the cached copy in use.
  void update_cache(Patience patience) {
    const std::string commit = repository_.client().commit_of(dataset_.revision, patience);
    std::optional<HubListing> listing = read_listing(cache_.listing(commit));
    if (!listing) listing = fetch_listing(repository_.client(), commit);
    DatasetTree tree{
        dataset_.name, std::move(listing->files), [this, commit](const std::string& file) {
          if (repository_.obtain(commit, file)) return cache_.snapshot(commit) / file;
          throw RunError("{} lists {}, but does not give it", repository_.client().origin(), file);
        }};
    Log silent;
    SplitNames all;
    open_splits(tree, dataset_, wanted_, all, silent);
    if (!listing->text.empty()) {
      make_folders(cache_.listing(commit).parent_path());
      write_file(cache_.listing(commit), listing->text);
    }
    cache_.set_commit(dataset_.revision, commit);
    commit_ = commit;
    tree_ = std::move(tree);
  }

  const DatasetOptions& dataset_;
  const SplitNames& wanted_;
  HubRepository repository_;
  const HubCache& cache_;
  std::string commit_;  // Empty if the cache has none.
  DatasetTree tree_;    // Of that commit.
  Log& log_;
};

}  // namespace

LocatedDataset locate_dataset(const DatasetOptions& dataset, const SplitNames& wanted,
                              const HubOptions& options, Log& log) {
  const std::string& name = dataset.name;
  std::error_code unknown;
  if (fs::is_directory(name, unknown)) {
    return describe_splits(folder_tree(name), name, dataset, wanted, log);
  }
  if (is_there(name)) {
    throw InputError("{}: this is a file; give it as --train_file, or its folder as --dataset_name",
                     name);
  }
  if (!is_hub_name(name)) refuse_as_no_repository({RepositoryKind::dataset, name});
  return HubDataset(dataset, wanted, options, log).locate();
}

std::string flags_of_dataset(const DatasetOptions& dataset) {
  std::string flags = "--dataset_name " + shell_word(dataset.name);
  for (const auto& [flag, value] :
       {std::pair{"dataset_config_name", dataset.config},
        {"dataset_revision", dataset.revision == "main" ? "" : dataset.revision},
        {"train_split_name", dataset.train_split},
        {"validation_split_name", dataset.validation_split},
        {"test_split_name", dataset.test_split}}) {
    if (!value.empty()) flags += fmt::format(" --{} {}", flag, shell_word(value));
  }
  return flags;
}

}  // namespace lockstep
