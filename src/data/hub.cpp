#include "lockstep/data/hub.hpp"

#include <algorithm>
#include <functional>

#include "hub_repository.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/shell_word.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/data/weight_files.hpp"
#include "shard_index.hpp"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;
// Says whether a file is in the snapshot, or could be brought there.
using Obtain = std::function<bool(const std::string&)>;

constexpr const char* adapter_config = "adapter_config.json";
constexpr const char* adapter_weights = "adapter_model.safetensors";

// One of these must be there. The first that is says which commit the rest are taken from.
Names leading_files(ModelFiles wanted) {
  if (wanted == ModelFiles::tokenizer) return {"tokenizer.json", "tokenizer.model", "spiece.model"};
  if (wanted == ModelFiles::image_processor) return {"preprocessor_config.json"};
  return {"config.json", adapter_config};
}

std::string leading_file(ModelFiles wanted) { return leading_files(wanted).front(); }

Names optional_files(ModelFiles wanted) {
  if (wanted == ModelFiles::image_processor) return {};
  if (wanted != ModelFiles::tokenizer) return {"generation_config.json", adapter_config};
  // The model's type, in config.json, has a say in how transformers builds the tokenizer.
  return {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
          "chat_template.jinja",   "tokenizer.model",         "config.json"};
}

std::optional<std::string> find_missing_weights(const fs::path& snapshot, const Obtain& obtain) {
  const bool is_adapter = obtain(adapter_config);
  const bool has_adapter_weights = is_adapter && obtain(adapter_weights);
  for (const auto& [single, index] : {std::pair{safetensors_name, safetensors_index_name},
                                      {torch_weights_name, torch_index_name}}) {
    if (obtain(std::string(single))) return std::nullopt;
    if (obtain(std::string(index))) {
      for (const auto& [shard, tensors] : read_shard_index(snapshot / index)) {
        if (!obtain(shard)) return shard;
      }
      return std::nullopt;
    }
    if (has_adapter_weights) return std::nullopt;
    if (is_adapter) return adapter_weights;
  }
  return std::string(safetensors_name);
}

// Goes through the wanted files of a snapshot. Returns the first that is needed and missing.
std::optional<std::string> find_missing(ModelFiles wanted, const fs::path& snapshot,
                                        const Obtain& obtain) {
  if (std::ranges::none_of(leading_files(wanted), obtain)) return leading_file(wanted);
  for (const std::string& file : optional_files(wanted)) obtain(file);
  return wanted == ModelFiles::weights ? find_missing_weights(snapshot, obtain) : std::nullopt;
}

// The files of one revision of a model.
class HubModel {
 public:
  HubModel(const std::string& name, const HubOptions& options, Log& log)
      : repository_({RepositoryKind::model, name}, options.revision, options, log) {}

  fs::path locate(ModelFiles wanted) const {
    repository_.refresh(missing_from_cache(wanted), download_flags(wanted),
                        [&](Patience patience) { update_cache(wanted, patience); });
    return cached_snapshot();
  }

 private:
  std::string download_flags(ModelFiles wanted) const {
    const std::string& revision = repository_.revision();
    return fmt::format(
        "--{} {}{}", wanted == ModelFiles::tokenizer ? "tokenizer_name" : "model_name_or_path",
        repository_.name(), revision == "main" ? "" : " --model_revision " + shell_word(revision));
  }

  std::optional<std::string> missing_from_cache(ModelFiles wanted) const {
    if (!repository_.cache().commit_of(repository_.revision())) return leading_file(wanted);
    const fs::path folder = cached_snapshot();
    return find_missing(wanted, folder, [&](const auto& file) { return is_there(folder / file); });
  }

  fs::path cached_snapshot() const {
    const HubCache& cache = repository_.cache();
    return cache.snapshot(cache.commit_of(repository_.revision()).value_or(""));
  }

  // The revision moves last, so that a failed update leaves the cached copy in use.
  void update_cache(ModelFiles wanted, Patience patience) const {
    const HubAnswer leading = look_up_any(leading_files(wanted), patience);
    if (!leading.file && leading.surely_absent) fail_on_absent(leading_file(wanted));
    if (!leading.file) {
      throw InputError(
          "{} is not a folder here, and {} has no such model or revision, or none with a {} (HTTP "
          "404); check the spelling",
          repository_.name(), repository_.client().origin(), leading_file(wanted));
    }
    repository_.store(*leading.file);
    const std::string& commit = leading.file->commit;
    const auto missing =
        find_missing(wanted, repository_.cache().snapshot(commit),
                     [&](const auto& file) { return repository_.obtain(commit, file); });
    if (missing) fail_on_absent(*missing);
    repository_.cache().set_commit(repository_.revision(), commit);
  }

  // The first of the files that is there.
  HubAnswer look_up_any(const Names& files, Patience patience) const {
    bool surely_absent = true;
    for (const std::string& file : files) {
      HubAnswer answer = repository_.client().look_up(repository_.revision(), file, patience);
      if (answer.file) return answer;
      surely_absent = surely_absent && answer.surely_absent;
    }
    return {.surely_absent = surely_absent};
  }

  [[noreturn]] void fail_on_absent(const std::string& file) const {
    const bool convertible =
        file == safetensors_name || file == leading_file(ModelFiles::tokenizer);
    throw InputError(
        "{} on {} has no {}{} at revision {}{}", repository_.name(), repository_.client().origin(),
        file, file == safetensors_name ? fmt::format(" or {}", torch_weights_name) : "",
        repository_.revision(),
        convertible ? "; load it in transformers, call save_pretrained and give that folder" : "");
  }

  HubRepository repository_;
};

}  // namespace

fs::path locate_model(const std::string& name_or_path, ModelFiles wanted, const HubOptions& options,
                      Log& log) {
  if (name_or_path.empty()) throw InputError("the model's name is empty");
  std::error_code failure;
  const fs::file_status status = fs::status(name_or_path, failure);
  if (fs::is_directory(status)) return name_or_path;
  if (fs::exists(status)) {
    if (wanted == ModelFiles::config && name_or_path.ends_with(".json")) return name_or_path;
    throw InputError("{}: this is a file; give the folder that holds the model and its tokenizer",
                     name_or_path);
  }
  if (!is_hub_name(name_or_path)) refuse_as_no_repository({RepositoryKind::model, name_or_path});
  return HubModel(name_or_path, options, log).locate(wanted);
}

}  // namespace lockstep
