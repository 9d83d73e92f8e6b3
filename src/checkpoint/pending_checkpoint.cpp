#include "pending_checkpoint.hpp"

#include <chrono>

#include "hdf5_format.hpp"
#include "lockstep/checkpoint/file_roles.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "manifest.hpp"
#include "staging.hpp"

namespace lockstep {
namespace {

// This run's, or a Lockstep checkpoint so damaged that it is nobody's. In doubt, it is kept.
bool may_replace(const fs::path& folder, const CheckpointContents& contents) {
  try {
    if (!is_present(folder / manifest_file_name)) {
      return is_present(folder / model_file_name) || entries_of(folder).empty();
    }
    const Manifest manifest = read_manifest(folder);
    return manifest.run_id == contents.run_id && manifest.step == contents.step;
  } catch (const DamagedManifest&) {
    return true;
  } catch (const InputError&) {
    return false;
  }
}

fs::path unused_name_aside(const fs::path& folder) {
  const fs::path first = folder.parent_path() / ("other-run-" + folder.filename().string());
  fs::path name = first;
  for (int number = 2; is_present(name); ++number) {
    name = fmt::format("{}.{}", first.string(), number);
  }
  return name;
}

// The manifest is made from what is on disk, which also shows that the tensor files can be opened.
void write_small_files(const fs::path& folder, const CheckpointContents& contents) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  Manifest manifest{.run_id = contents.run_id,
                    .step = contents.step,
                    .written = now.count(),
                    .has_optimizer = contents.optimizer.has_value()};
  manifest.files.push_back(list_file(folder / model_file_name));
  if (!contents.frozen.empty()) manifest.files.push_back(list_file(folder / frozen_file_name));
  if (contents.optimizer) manifest.files.push_back(list_file(folder / optimizer_file_name));
  for (const auto& [name, text] : contents.files) {
    if (name.find('/') != std::string::npos || is_tensor_file_name(name) ||
        name == manifest_file_name || is_present(folder / name)) {
      throw RunError("a checkpoint cannot take a file named '{}': the name is a path, or is taken",
                     name);
    }
    File file = File::create(folder / name);
    file.write_at(0, text.data(), text.size());
    file.sync_and_close();
    manifest.files.push_back(list_file(folder / name));
  }
  write_manifest(folder, manifest);  // Also syncs the folder.
}

}  // namespace

PendingCheckpoint::PendingCheckpoint(const Communicator& ranks, Stream& stream,
                                     const fs::path& output_dir, CheckpointContents contents)
    : ranks_(ranks),
      contents_(std::move(contents)),
      folder_(checkpoint_folder(output_dir, contents_.step)),
      staged_(staging_path(folder_)) {
  or_discard([&] {
    ranks.agree_on_root([&] {
      remove_tree(staged_);
      make_folders(staged_);
      return "";
    });
    store_frozen_file(ranks, stream, output_dir, contents_, staged_);
    files_.emplace_back(ranks, staged_ / model_file_name, contents_.model, lay_out_hdf5);
    if (contents_.optimizer) {
      files_.emplace_back(ranks, staged_ / optimizer_file_name, *contents_.optimizer, lay_out_hdf5);
    }
  });
}

void PendingCheckpoint::write(const std::function<void(std::span<ParallelWrite>)>& fill) {
  or_discard([&] { fill(files_); });
}

SavedCheckpoint PendingCheckpoint::publish() {
  SavedCheckpoint saved{.folder = folder_};
  or_discard([&] {
    for (const ParallelWrite& file : files_) file.write_head(ranks_);
    const std::string aside = ranks_.agree_on_root([&] {
      write_small_files(staged_, contents_);
      const fs::path keep_as =
          may_replace(folder_, contents_) ? fs::path() : unused_name_aside(folder_);
      publish_folder(staged_, folder_, keep_as);
      return keep_as.string();
    });
    if (!aside.empty()) saved.moved_aside = aside;
  });
  return saved;
}

void PendingCheckpoint::or_discard(const std::function<void()>& work) {
  try {
    work();
  } catch (const AgreedError& error) {
    files_.clear();
    discard_staging(ranks_, folder_, error);
  }
}

}  // namespace lockstep
