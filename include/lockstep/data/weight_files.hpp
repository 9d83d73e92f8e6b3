// A model's weights in whichever of transformers' formats its folder has them.
#pragma once

#include <memory>
#include <string_view>

#include "lockstep/base/files.hpp"
#include "lockstep/data/weight_source.hpp"

namespace lockstep {

inline constexpr std::string_view torch_weights_name = "pytorch_model.bin";
inline constexpr std::string_view torch_index_name = "pytorch_model.bin.index.json";

bool has_weight_files(const fs::path& folder);

// As open_safetensors, which is tried first, and also pytorch_model.bin and its shards.
std::unique_ptr<WeightSource> open_weight_files(const fs::path& folder_or_file);

// The tensors of both, which have no name in common. It goes by the origin of the first.
std::unique_ptr<WeightSource> join_weights(std::unique_ptr<WeightSource> first,
                                           std::unique_ptr<WeightSource> second);

}  // namespace lockstep
