#include "lockstep/data/weight_files.hpp"

#include <algorithm>
#include <array>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/data/torch_tensors.hpp"
#include "shard_index.hpp"

namespace lockstep {
namespace {

// In the order that transformers looks.
std::optional<fs::path> weight_file_in(const fs::path& folder) {
  for (const std::string_view name :
       {safetensors_name, safetensors_index_name, torch_weights_name, torch_index_name}) {
    if (is_there(folder / name)) return folder / name;
  }
  return std::nullopt;
}

class JoinedWeights final : public WeightSource {
 public:
  JoinedWeights(std::unique_ptr<WeightSource> first, std::unique_ptr<WeightSource> second)
      : first_(std::move(first)), second_(std::move(second)), tensors_(first_->tensors()) {
    for (const TensorInfo& info : second_->tensors()) {
      if (holds(*first_, info.name)) {
        throw InputError("{}: {} is also in {}", second_->origin(), info.name, first_->origin());
      }
      tensors_.push_back(info);
    }
  }

  std::string origin() const override { return first_->origin(); }
  const std::vector<TensorInfo>& tensors() const override { return tensors_; }
  void read(const std::string& name, int64_t first, const Tensor& into) const override {
    (holds(*second_, name) ? second_ : first_)->read(name, first, into);
  }

 private:
  static bool holds(const WeightSource& source, const std::string& name) {
    return std::ranges::count(source.tensors(), name, &TensorInfo::name) > 0;
  }

  std::unique_ptr<WeightSource> first_;
  std::unique_ptr<WeightSource> second_;
  std::vector<TensorInfo> tensors_;
};

}  // namespace

bool has_weight_files(const fs::path& folder) { return weight_file_in(folder).has_value(); }

std::unique_ptr<WeightSource> open_weight_files(const fs::path& folder_or_file) {
  const fs::path path = weight_file_in(folder_or_file).value_or(folder_or_file);
  const bool is_index = path.filename() == torch_index_name;
  if (!is_index && path.filename() != torch_weights_name) return open_safetensors(path);
  auto tensors = std::make_unique<TorchTensors>(path);
  const auto add_file = [&](const fs::path& shard) {
    const TorchFile file(shard);
    return tensors->add_all(file, file.root());
  };
  if (is_index) {
    for_each_shard(path, add_file);
  } else {
    add_file(path);
  }
  return tensors;
}

std::unique_ptr<WeightSource> join_weights(std::unique_ptr<WeightSource> first,
                                           std::unique_ptr<WeightSource> second) {
  return std::make_unique<JoinedWeights>(std::move(first), std::move(second));
}

}  // namespace lockstep
