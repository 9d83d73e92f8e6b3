// Safetensors files, the format in which transformers keeps a model's weights.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/data/weight_source.hpp"

namespace lockstep {

inline constexpr std::string_view safetensors_name = "model.safetensors";
inline constexpr std::string_view safetensors_index_name = "model.safetensors.index.json";

// Opens a safetensors file, an index of shards, or a folder that holds either under its usual name.
// Headers and sizes are checked here, so a damaged model fails before any of it is loaded.
// F64 tensors are listed as f32. Several threads may read at once.
std::unique_ptr<WeightSource> open_safetensors(const fs::path& folder_or_file);

// The bytes that precede the data, in a file of `tensors` laid end to end in the given order.
std::string safetensors_header(std::span<const TensorInfo> tensors);

}  // namespace lockstep
