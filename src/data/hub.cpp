#include "lockstep/data/hub.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <random>

#include "hub_cache.hpp"
#include "hub_client.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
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

// One revision of a model on the Hub, and its copy in the cache.
class HubModel {
 public:
  HubModel(std::string name, std::string revision, const HubSettings& settings, Log& log)
      : name_(std::move(name)),
        revision_(std::move(revision)),
        cache_(settings.cache, name_),
        client_(settings, name_, log),
        log_(log) {}

  const HubCache& cache() const { return cache_; }

  std::optional<std::string> missing_from_cache(ModelFiles wanted) const {
    if (!cache_.commit_of(revision_)) return leading_file(wanted);
    const fs::path folder = cached_snapshot();
    return find_missing(wanted, folder, [&](const auto& file) { return is_there(folder / file); });
  }

  fs::path cached_snapshot() const {
    return cache_.snapshot(cache_.commit_of(revision_).value_or(""));
  }

  // The revision moves last, so that a failed update leaves the cached copy in use.
  void update_cache(ModelFiles wanted, Patience patience) const {
    const HubAnswer leading = look_up_any(leading_files(wanted), patience);
    if (!leading.file && leading.surely_absent) fail_on_absent(leading_file(wanted));
    if (!leading.file) {
      throw InputError(
          "{} is not a folder here, and {} has no such model or revision, or none with a {} (HTTP "
          "404); check the spelling",
          name_, client_.origin(), leading_file(wanted));
    }
    store(*leading.file);
    const std::string& commit = leading.file->commit;
    const auto missing = find_missing(wanted, cache_.snapshot(commit),
                                      [&](const auto& file) { return obtain(commit, file); });
    if (missing) fail_on_absent(*missing);
    cache_.set_commit(revision_, commit);
  }

 private:
  // The first of the files that is there.
  HubAnswer look_up_any(const Names& files, Patience patience) const {
    bool surely_absent = true;
    for (const std::string& file : files) {
      HubAnswer answer = client_.look_up(revision_, file, patience);
      if (answer.file) return answer;
      surely_absent = surely_absent && answer.surely_absent;
    }
    return {.surely_absent = surely_absent};
  }

  bool obtain(const std::string& commit, const std::string& file) const {
    if (is_there(cache_.snapshot(commit) / file)) return true;
    if (cache_.is_known_absent(commit, file)) return false;
    HubAnswer answer = client_.look_up(commit, file, Patience::retries);
    if (answer.surely_absent) cache_.mark_absent(commit, file);
    if (!answer.file) return false;
    answer.file->commit = commit;
    store(*answer.file);
    return true;
  }

  void store(const RemoteFile& file) const {
    const fs::path name = cache_.snapshot(file.commit) / file.name;
    if (is_there(name)) return;
    const fs::path blob = cache_.blob(file.etag);
    const DownloadLock lock(cache_.lock(file.etag), blob.string() + ".incomplete", file.name, log_);
    if (!is_there(blob) && !is_there(name)) {
      make_folders(blob.parent_path());
      // Without a lock, two jobs must not share one partial file.
      const std::string mark = lock.held() ? "" : fmt::format(".{:x}", std::random_device()());
      const fs::path partial = blob.string() + mark + ".incomplete";
      client_.download(file, partial);
      rename_durably(partial, blob);
    }
    cache_.link(file.commit, file.name, file.etag);
  }

  [[noreturn]] void fail_on_absent(const std::string& file) const {
    const bool convertible =
        file == safetensors_name || file == leading_file(ModelFiles::tokenizer);
    throw InputError(
        "{} on {} has no {}{} at revision {}{}", name_, client_.origin(), file,
        file == safetensors_name ? fmt::format(" or {}", torch_weights_name) : "", revision_,
        convertible ? "; load it in transformers, call save_pretrained and give that folder" : "");
  }

  std::string name_;
  std::string revision_;
  HubCache cache_;
  HubClient client_;
  Log& log_;
};

// "roberta-base" or "FacebookAI/roberta-base".
bool is_hub_name(std::string_view name) {
  const auto is_word = [](std::string_view word) {
    const auto is_allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    return !word.empty() && word[0] != '.' && std::ranges::all_of(word, is_allowed);
  };
  const size_t slash = name.find('/');
  return is_word(name.substr(0, slash)) &&
         (slash == std::string_view::npos || is_word(name.substr(slash + 1)));
}

void check_revision(const std::string& revision) {
  if (revision.empty() || revision[0] == '/' || revision.find("..") != std::string::npos) {
    throw InputError("the revision \"{}\" is not a branch, a tag or a commit", revision);
  }
}

// "output/checkpoint-500" is a mistyped path, not a model of the user "output".
void refuse_mistyped_path(const fs::path& name, const HubCache& cache) {
  std::error_code ignored;
  if (!fs::is_directory(name.parent_path(), ignored) || is_there(cache.folder())) return;
  throw InputError(
      "{}: no such folder; for the Hub's model of that name, run where there is no folder \"{}\"",
      name.string(), name.parent_path().string());
}

fs::path locate_on_hub(const std::string& name, ModelFiles wanted, const HubOptions& options,
                       Log& log) {
  check_revision(options.revision);
  const HubSettings settings = read_hub_settings(options);
  const HubModel model(name, options.revision, settings, log);
  refuse_mistyped_path(name, model.cache());
  const std::optional<std::string> missing = model.missing_from_cache(wanted);
  const auto lack = [&] {
    const std::vector<std::string> namesakes = cached_namesakes(settings.cache, name);
    return fmt::format("{} is not a folder here, and its {} (revision {}) is not in the cache {}{}",
                       name, missing.value_or(""), options.revision, settings.cache.string(),
                       namesakes.empty() ? "" : ", which has " + join(namesakes, 3));
  };
  if (!settings.offline_by.empty()) {
    if (missing) throw InputError("{}; {} forbids a download", lack(), settings.offline_by);
    return model.cached_snapshot();
  }
  try {
    model.update_cache(wanted, missing ? Patience::retries : Patience::one_quick_try);
  } catch (const Error& error) {
    if (missing && error.exit_code() == exit_bad_input) throw;
    if (missing) throw RunError("{}. The download failed: {}", lack(), error.what());
    log.info("using the cached copy of {}: {}", name, error.what());
  }
  return model.cached_snapshot();
}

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
  if (is_hub_name(name_or_path)) return locate_on_hub(name_or_path, wanted, options, log);
  if (name_or_path.find("://") != std::string::npos) {
    throw InputError("give a model by its name, such as FacebookAI/roberta-base, not by its URL");
  }
  throw InputError(
      "{}: {}", name_or_path,
      status.type() == fs::file_type::not_found ? "no such folder" : failure.message());
}

}  // namespace lockstep
