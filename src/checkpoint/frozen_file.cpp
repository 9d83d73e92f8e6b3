#include "lockstep/checkpoint/frozen_file.hpp"

#include <algorithm>

#include "hdf5_format.hpp"
#include "lockstep/checkpoint/folders.hpp"
#include "lockstep/data/weight_files.hpp"
#include "manifest.hpp"

namespace lockstep {
namespace {

std::optional<ListedFile> listed_frozen_file(const fs::path& folder) {
  const std::vector<ListedFile> files = read_manifest(folder).files;
  const auto found = std::ranges::find(files, frozen_file_name, &ListedFile::name);
  return found == files.end() ? std::nullopt : std::optional(*found);
}

bool lists_the_same(const WeightSource& source, std::span<const TensorPart> parts) {
  const auto is_stored = [&](const TensorPart& part) {
    return std::ranges::any_of(source.tensors(), [&](const TensorInfo& info) {
      return info.name == part.info.name && info.shape == part.info.shape &&
             info.dtype == part.info.dtype;
    });
  };
  return source.tensors().size() == parts.size() && std::ranges::all_of(parts, is_stored);
}

// Only the previous checkpoint will do: a resumed run may have trained these weights since an
// earlier one.
bool link_to_previous(const fs::path& output_dir, const CheckpointContents& contents,
                      const fs::path& link) {
  fs::path previous;
  for (const CheckpointEntry& entry : list_checkpoints(output_dir)) {
    if (entry.run_id == contents.run_id && entry.step <= contents.step) previous = entry.folder;
  }
  if (previous.empty()) return false;
  const fs::path file = previous / frozen_file_name;
  try {
    const std::optional<ListedFile> listed = listed_frozen_file(previous);
    if (!listed || !lists_the_same(*open_tensor_file(file), contents.frozen)) return false;
    compare_file(previous, *listed);
    verify_tensor_file(file);
  } catch (const InputError&) {
    return false;
  }
  // A user's symbolic link leads to a file that the new checkpoint should hold itself.
  std::error_code failure;
  const fs::path real = fs::canonical(file, failure);
  if (!failure) fs::create_hard_link(real, link, failure);
  return !failure;
}

}  // namespace

bool has_frozen_file(const fs::path& folder) {
  if (is_present(folder / frozen_file_name)) return true;
  try {
    return listed_frozen_file(folder).has_value();
  } catch (const InputError&) {
    return false;  // A model.h5 may be used without its manifest.
  }
}

std::unique_ptr<WeightSource> open_checkpoint_weights(const fs::path& folder) {
  std::unique_ptr<WeightSource> trained = open_tensor_file(folder / model_file_name);
  if (!has_frozen_file(folder)) return trained;
  return join_weights(std::move(trained), open_tensor_file(folder / frozen_file_name));
}

void verify_checkpoint_weights(const Communicator& ranks, const fs::path& folder) {
  verify_tensor_file(ranks, folder / model_file_name);
  if (ranks.agree_on_root([&] { return has_frozen_file(folder) ? "yes" : ""; }).empty()) return;
  verify_tensor_file(ranks, folder / frozen_file_name);
}

void store_frozen_file(const Communicator& ranks, Stream& stream, const fs::path& output_dir,
                       const CheckpointContents& contents, const fs::path& staged) {
  if (contents.frozen.empty()) return;
  const fs::path file = staged / frozen_file_name;
  const std::string linked = ranks.agree_on_root(
      [&] { return link_to_previous(output_dir, contents, file) ? "yes" : ""; });
  if (linked.empty()) write_in_parallel(ranks, stream, file, contents.frozen, lay_out_hdf5);
}

}  // namespace lockstep
