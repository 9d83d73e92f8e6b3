#include "cache_identity.hpp"

#include "cache_entry.hpp"
#include "content_hash.hpp"
#include "lockstep/base/byte_input.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {
namespace {

// Of its name, only the extension decides how a file is read.
std::string identity_of_file(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) throw InputError("{}: not a file", path.string());
  const File file = File::open(path);
  const int64_t bytes = file.size();
  return fmt::format(" {} {} {:016x}", format_extension(path), bytes, hash_contents(file, bytes));
}

}  // namespace

std::string cache_identity(const CacheKey& key, const TokenizingContext& context) {
  const std::optional<uint64_t> tokenizer = context.tokenizer.identity();
  if (!tokenizer) return "";
  const ModelLimits& limits = context.limits;
  std::string text = fmt::format("lockstep {}, format {}\ntokenizer {:016x}\nmodel {} {} {}\n",
                                 LOCKSTEP_VERSION, token_cache_version, *tokenizer,
                                 limits.vocabulary, limits.token_types, limits.decoder_start);
  for (const std::string& name : limits.classes) text += fmt::format("class {}\n", name);
  try {
    for (const std::string& file : key.files) {
      text += "files";
      if (!file.empty()) {
        for (const fs::path& part : files_of(file)) text += identity_of_file(part);
      }
      text += "\n";
    }
  } catch (const InputError&) {
    return "";  // The task's own reader says what is wrong.
  }
  return text + key.settings;
}

std::vector<std::string> names_in_messages(const CacheKey& key) {
  std::vector<std::string> names = key.files;
  for (const std::string& file : key.files) {
    if (file.empty()) continue;
    for (const fs::path& part : files_of(file)) names.push_back(part);
  }
  return names;
}

}  // namespace lockstep
