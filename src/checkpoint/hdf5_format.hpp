// The HDF5 structure of a tensor file. The library handles only that; values bypass it.
#pragma once

#include "parallel_write.hpp"

namespace lockstep {

// One contiguous dataset for each tensor, with all the metadata in the head.
FileLayout lay_out_hdf5(std::span<const TensorInfo> tensors, std::span<const uint32_t> crcs);

struct StoredDataset {
  TensorInfo info;
  int64_t offset = 0;
  uint32_t crc = 0;
};

// In the order of the file. Throws an InputError if it is truncated, damaged or not a tensor file.
std::vector<StoredDataset> read_hdf5_index(const fs::path& path);

}  // namespace lockstep
