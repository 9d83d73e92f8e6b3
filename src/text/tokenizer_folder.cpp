#include "tokenizer_folder.hpp"

#include <unistd.h>

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep::text {
namespace {

// In order of preference.
constexpr std::array main_names{"tokenizer.json", "tokenizer.model", "spiece.model"};

// Some are not read here, but transformers may look for them beside a saved model.
constexpr std::array companion_names{
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "vocab.txt",
    "sentencepiece.bpe.model",
    "spiece.model",
    "tokenizer.model",
    "chat_template.jinja",
};

bool is_main_file(const fs::path& file) {
  return std::ranges::find(main_names, file.filename().string()) != main_names.end();
}

fs::path find_main_file(const fs::path& folder) {
  for (const char* name : main_names) {
    if (is_there(folder / name)) return folder / name;
  }
  TokenizerFolder{.files = {folder / main_names[0]}}.ask_for_conversion(
      "and no tokenizer.model or spiece.model");
}

Spec read_if_there(const fs::path& file) {
  return is_there(file) ? Spec::read(file) : Spec::empty();
}

// An adapter's folder has the config of the model that it adapts under another name.
Json read_model_config(const fs::path& folder) {
  for (const char* name : {"config.json", "base_config.json"}) {
    if (is_there(folder / name)) return read_json_object(folder / name);
  }
  return Json::object();
}

std::string string_in(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

TokenizerFolder TokenizerFolder::read(const fs::path& folder_or_file) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(folder_or_file, ignored);
  const fs::path file = is_folder ? find_main_file(folder_or_file) : folder_or_file;
  TokenizerFolder result{.files = {file}};
  if (!is_main_file(file)) return result;

  const fs::path folder = file.parent_path();
  for (const char* name : companion_names) {
    if (name != file.filename() && is_there(folder / name)) result.files.push_back(folder / name);
  }
  result.config = read_if_there(folder / "tokenizer_config.json");
  if (!result.config.has("added_tokens_decoder")) {
    result.special_tokens_map = read_if_there(folder / "special_tokens_map.json");
    result.added_tokens = read_if_there(folder / "added_tokens.json");
  }

  const Json model = read_model_config(folder);
  const Spec named = result.config["tokenizer_class"];
  result.model_type = string_in(model, "model_type");
  result.class_name = named.is_string() ? named.string() : string_in(model, "tokenizer_class");
  constexpr std::string_view fast = "Fast";
  if (result.class_name.ends_with(fast)) {
    result.class_name.resize(result.class_name.size() - fast.size());
  }
  return result;
}

bool TokenizerFolder::is_sentencepiece() const {
  return is_main_file(main_file()) && main_file().extension() == ".model";
}

std::optional<int64_t> TokenizerFolder::model_max_length() const {
  const Spec length = config[config.has("model_max_length") ? "model_max_length" : "max_len"];
  // transformers writes 1e30 for "no limit".
  if (length.is_null() || length.number() > 1e18) return std::nullopt;
  if (length.number() < 1) length.fail("expected a positive number");
  return static_cast<int64_t>(length.number());
}

std::optional<uint64_t> TokenizerFolder::identity() const {
  uint64_t hash = hash_bytes(class_name, hash_bytes(model_type));
  for (const fs::path& file : files) {
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored) || access(file.c_str(), R_OK) != 0) return std::nullopt;
    hash = hash_bytes(read_file(file), hash_bytes(file.filename().string(), hash));
  }
  return hash;
}

void TokenizerFolder::ask_for_conversion(std::string_view cause) const {
  const fs::path folder = main_file().parent_path();
  throw InputError(
      "{0} has no tokenizer.json, {1}. Name a model that has one with --tokenizer_name or, if the "
      "folder has a tokenizer in another format, write one with: python -c \"from transformers "
      "import AutoTokenizer as T; T.from_pretrained('{0}').save_pretrained('{0}')\"",
      folder.empty() ? "." : folder.string(), cause);
}

}  // namespace lockstep::text
