// Finds a model's files in a folder or the Hugging Face cache, or downloads them into that cache.
#pragma once

#include <string>

#include "lockstep/base/files.hpp"
#include "lockstep/base/log.hpp"
#include "lockstep/base/secret.hpp"

namespace lockstep {

// What the flags say. The HF_* environment variables fill in the rest.
struct HubOptions {
  std::string cache_dir;
  std::string revision = "main";
  Secret token;
};

enum class ModelFiles : uint8_t { config, tokenizer, weights };

// The folder that holds the wanted files of `name_or_path`. Call it on one rank only.
fs::path locate_model(const std::string& name_or_path, ModelFiles wanted, const HubOptions& options,
                      Log& log);

}  // namespace lockstep
