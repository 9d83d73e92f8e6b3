#include "stored_model.hpp"

#include <algorithm>

#include "lockstep/base/json_text.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/checkpoint/file_roles.hpp"
#include "lockstep/checkpoint/folders.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "lockstep/data/weight_files.hpp"
#include "lockstep/models/tuning.hpp"

namespace lockstep {
namespace {

// The usual reasons for a folder to have no weights of its own.
void explain_missing_weights(const fs::path& folder) {
  const std::vector<fs::path> entries = entries_of(folder);
  if (std::ranges::count(entries, FileKind::weights, kind_of) > 0) return;
  std::vector<std::string> names;
  for (const CheckpointEntry& entry : list_checkpoints(folder)) {
    names.insert(names.begin(), entry.folder.string());
  }
  if (!names.empty()) {
    throw InputError("{}: it holds no final model; name one of its checkpoints: {}",
                     folder.string(), join(names, 3));
  }
  for (const fs::path& entry : entries) {
    if (!name_matches(entry, "global_step*")) continue;
    throw InputError(
        "{}: the weights are only in DeepSpeed's files under {}; gather them with zero_to_fp32.py",
        folder.string(), entry.filename().string());
  }
}

std::unique_ptr<WeightSource> open_weights_in(const fs::path& folder, bool is_adapter) {
  if (is_checkpoint(folder)) {
    verify_checkpoint_model(folder);
    return open_checkpoint_weights(folder);
  }
  explain_missing_weights(folder);
  return open_weight_files(is_adapter ? folder / adapter_weights_name : folder);
}

void refuse_placeholders(const WeightSource& weights) {
  const auto empty = std::ranges::find(weights.tensors(), 0, &TensorInfo::count);
  if (!weights.tensors().empty() && empty == weights.tensors().end()) return;
  throw InputError("{}: {}; the weights were not gathered when this was saved", weights.origin(),
                   weights.tensors().empty() ? "it holds no tensors"
                                             : fmt::format("tensor '{}' is empty", empty->name));
}

DType commonest_type(const WeightSource& weights) {
  std::map<DType, int64_t> counts;
  for (const TensorInfo& info : weights.tensors()) counts[info.dtype] += info.count();
  return std::ranges::max_element(counts, {}, [](const auto& pair) { return pair.second; })->first;
}

}  // namespace

SmallFiles read_small_files(const fs::path& folder) {
  SmallFiles files;
  for (const fs::path& entry : entries_of(folder)) {
    const FileKind kind = kind_of(entry);
    if (kind == FileKind::config || kind == FileKind::companion) {
      files[entry.filename()] = read_model_file(entry);
    }
  }
  return files;
}

bool has_tokenizer(const SmallFiles& files) {
  return std::ranges::any_of(files, [](const auto& file) {
    const std::string& name = file.first;
    return name == "tokenizer.json" || name.starts_with("vocab.") ||
           name == "vocabulary_config.json" || name.ends_with(".model") ||
           name == "preprocessor_config.json";
  });
}

StoredModel open_stored_model(const fs::path& folder) {
  if (!is_folder(folder)) {
    throw InputError("{}: {}", folder.string(),
                     is_present(folder) ? "this is a file; give the folder that holds it"
                                        : "there is no such folder");
  }
  StoredModel stored{.folder = folder, .files = read_small_files(folder)};
  // As in transformers, an adapter's config wins over a model's in the same folder.
  stored.is_adapter = stored.files.contains(adapter_config_name);
  stored.weights = open_weights_in(folder, stored.is_adapter);
  if (!stored.is_adapter && !stored.files.contains(model_config_name)) {
    throw InputError("{}: it has neither {} nor {}, so nothing could load its weights",
                     folder.string(), model_config_name, adapter_config_name);
  }
  refuse_placeholders(*stored.weights);
  stored.dtype = commonest_type(*stored.weights);
  return stored;
}

}  // namespace lockstep
