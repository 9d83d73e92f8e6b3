// Stored tensors that can be read by name, a piece at a time, whatever the file format.
#pragma once

#include <string>
#include <vector>

#include "lockstep/device/tensor.hpp"

namespace lockstep {

struct TensorInfo {
  std::string name;
  std::vector<int64_t> shape;
  DType dtype = DType::f32;

  int64_t count() const {
    int64_t product = 1;
    for (const int64_t size : shape) product *= size;
    return product;
  }
};

class WeightSource {
 public:
  WeightSource() = default;
  virtual ~WeightSource() = default;
  WeightSource(const WeightSource&) = delete;
  WeightSource& operator=(const WeightSource&) = delete;

  // The file or folder, for messages.
  virtual std::string origin() const = 0;
  // The floating-point tensors. Integer buffers, such as position_ids, are left out.
  virtual const std::vector<TensorInfo>& tensors() const = 0;
  // Fills the host tensor `into` from element `first` of the named tensor on, converting the type.
  virtual void read(const std::string& name, int64_t first, const Tensor& into) const = 0;
};

}  // namespace lockstep
