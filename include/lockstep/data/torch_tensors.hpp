// Tensors in torch.save's files, read in place a piece at a time.
#pragma once

#include <set>

#include "lockstep/data/torch_file.hpp"

namespace lockstep {

// Outlives the TorchFiles that it is filled from. Doubles are listed as f32. Several threads may
// read at once.
class TorchTensors final : public WeightSource {
 public:
  explicit TorchTensors(std::string origin) : origin_(std::move(origin)) {}

  // Takes a tensor or a parameter, which has to lie within its storage. One that is not
  // floating-point is left out, or refused if its name ends in "weight".
  void add(const std::string& name, const TorchFile& file, const PickleValue& tensor);
  // Takes the tensors of a state_dict, and returns the names of all of them.
  std::set<std::string> add_all(const TorchFile& file, const PickleValue& state);

  std::string origin() const override { return origin_; }
  const std::vector<TensorInfo>& tensors() const override { return tensors_; }
  void read(const std::string& name, int64_t first, const Tensor& into) const override;

 private:
  struct View {
    std::shared_ptr<const MappedFile> file;
    TensorInfo info;
    std::vector<int64_t> strides;  // In elements; empty if the tensor is contiguous.
    int64_t start = 0;             // In bytes, from the start of the file.
    int64_t element_bytes = 0;

    void copy_elements(Range range, std::byte* to) const;
  };

  std::string origin_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, View> views_;
};

}  // namespace lockstep
