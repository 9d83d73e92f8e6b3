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
  double retry_seconds = 1;  // The wait before a request is tried again. It doubles each time.
  // The flags of `lockstep download` that fetch all that this run needs, for a node that is
  // offline.
  std::string download_flags;
};

// A data set by name.
struct DatasetOptions {
  std::string name;    // On the Hub, or a folder. Empty for none.
  std::string config;  // Empty for its default.
  std::string revision = "main";
  // Empty for "train", "validation" and "test".
  std::string train_split;
  std::string validation_split;
  std::string test_split;
};

// A PEFT adapter's files stand in for a model's config and weights.
enum class ModelFiles : uint8_t {
  config,           // config.json and generation_config.json
  tokenizer,        // tokenizer.json or a SentencePiece model, their settings and the chat template
  weights,          // the config, and the safetensors file or shards
  image_processor,  // preprocessor_config.json
};

// The folder that holds the wanted files of `name_or_path`. Call it on one rank only.
// A config may also be named by its own .json file, which is then returned.
// A local folder is returned whatever it holds: the reader of each file says what is missing.
fs::path locate_model(const std::string& name_or_path, ModelFiles wanted, const HubOptions& options,
                      Log& log);

}  // namespace lockstep
