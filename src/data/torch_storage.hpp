// How a pickle of torch.save's names the bytes that tensors are views of.
#pragma once

#include "lockstep/data/pickle.hpp"
#include "lockstep/device/dtype.hpp"

namespace lockstep {

// No size, stride or offset is larger, so the product of one with an element's size cannot wrap.
inline constexpr int64_t largest_torch_number = int64_t{1} << 48;

struct TorchStorage {
  std::string_view key;
  std::string type;  // "FloatStorage"
  int64_t element_bytes = 0;
  DType dtype = DType::i32;  // f32 also for doubles; i32 for all that are not floating-point.
  int64_t count = 0;
  int64_t first = 0;  // PyTorch 0.3 and older could name a part of a storage.
};

// Nothing for a reference to something else, such as a class's source code.
std::optional<TorchStorage> storage_named_by(const PickleValue& reference);

int64_t torch_number(const PickleValue& value);

}  // namespace lockstep
