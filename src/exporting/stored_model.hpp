// A model or an adapter as it is on disk, whoever wrote it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "lockstep/base/files.hpp"
#include "lockstep/data/weight_source.hpp"

namespace lockstep {

inline constexpr std::string_view model_config_name = "config.json";

// The contents of the config, the tokenizer's files and the like, by name.
using SmallFiles = std::map<std::string, std::string, std::less<>>;

struct StoredModel {
  fs::path folder;
  bool is_adapter = false;
  std::unique_ptr<WeightSource> weights;
  SmallFiles files;
  DType dtype = DType::f32;  // The type of most of its values.
};

// Verifies a checkpoint's checksums, and refuses weights that are empty placeholders.
StoredModel open_stored_model(const fs::path& folder);

SmallFiles read_small_files(const fs::path& folder);

// Or what a model of images has in its place.
bool has_tokenizer(const SmallFiles& files);

}  // namespace lockstep
