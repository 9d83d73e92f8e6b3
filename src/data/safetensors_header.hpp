// The header of one safetensors file, checked against the file's size.
#pragma once

#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/data/weight_source.hpp"

namespace lockstep {

enum class StoredForm : uint8_t { as_listed, f64, integer };

struct StoredTensor {
  TensorInfo info;
  StoredForm form = StoredForm::as_listed;
  Range bytes;  // From the start of the file.
};

// In the order of their data, which is known to fill the rest of the file exactly.
std::vector<StoredTensor> read_safetensors_header(const File& file);

}  // namespace lockstep
