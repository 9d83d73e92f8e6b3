// Tensors and checkpoints with known values, and ways to damage files.
#pragma once

#include <list>

#include "lockstep/base/random.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "support/mpi.hpp"

namespace lockstep::testing {

// Whole numbers below 256, which every stored type holds exactly.
inline std::vector<float> values_of(const TensorInfo& info, uint64_t seed) {
  const RandomKey key = RandomKey(seed).child(info.name.size());
  std::vector<float> values(info.count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(key.bits(i) % 256);
  return values;
}

inline std::vector<TensorInfo> odd_tensors() {
  return {{"layer.0.weight", {5, 3}, DType::f32},
          {"seven", {7}, DType::bf16},
          {"half", {2, 3, 3}, DType::f16},
          {"one", {1}, DType::f32},
          {"scalar", {}, DType::f32},
          {"nothing", {0, 4}, DType::f32}};
}

// This rank's share of tensors, held as f32, when the first `holders` ranks split them.
class Sample {
 public:
  explicit Sample(const std::vector<TensorInfo>& tensors = odd_tensors(), uint64_t seed = 0,
                  int holders = world().size()) {
    for (const TensorInfo& info : tensors) {
      const Range share = shard_of(info.count(), world().rank(), holders);
      parts.push_back(
          {info, share.begin, host_view(memory_.emplace_back(values_of(info, seed))).slice(share)});
    }
  }

  std::vector<TensorPart> parts;

 private:
  std::list<std::vector<float>> memory_;
};

inline bool holds_sample(const WeightSource& source, const std::vector<TensorInfo>& tensors,
                         uint64_t seed = 0) {
  for (const TensorInfo& info : tensors) {
    const auto stored = std::ranges::find(source.tensors(), info.name, &TensorInfo::name);
    if (stored == source.tensors().end()) return false;
    std::vector<float> values(info.count());
    source.read(info.name, 0, host_view(values));
    if (stored->shape != info.shape || stored->dtype != info.dtype) return false;
    if (values != values_of(info, seed)) return false;
  }
  return source.tensors().size() == tensors.size();
}

// A negative offset counts from the end.
inline void flip_byte(const fs::path& path, int64_t offset) {
  File file = File::update(path);
  if (offset < 0) offset += file.size();
  char byte = 0;
  file.read_at(offset, &byte, 1);
  byte ^= 1;
  file.write_at(offset, &byte, 1);
}

inline std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

// A stream whose memory has to be copied to the host, and which calls `on_copy` when it is.
class DeviceStream final : public Stream {
 public:
  explicit DeviceStream(std::function<void(const Tensor&)> on_copy)
      : on_copy_(std::move(on_copy)) {}

  static void claim(std::vector<TensorPart>& parts) {
    for (TensorPart& part : parts) part.values.space = Space::cuda;
  }

  Space space() const override { return Space::cuda; }
  std::string device_name() const override { return "test device"; }
  void* allocate(size_t bytes, std::string_view label) override {
    return host_->allocate(bytes, label);
  }
  void release(void* data, size_t bytes) noexcept override { host_->release(data, bytes); }
  void zero(const Tensor& tensor) override { host_->zero(tensor); }
  // As on a GPU, the target is valid only after synchronize().
  void copy(const Tensor& from, const Tensor& to) override {
    on_copy_(from);
    pending_.emplace_back(from, to);
  }
  void synchronize() override {
    for (const auto& [from, to] : pending_) host_->copy(from, to);
    pending_.clear();
  }

 private:
  std::function<void(const Tensor&)> on_copy_;
  std::unique_ptr<Stream> host_ = make_host_stream();
  std::vector<std::pair<Tensor, Tensor>> pending_;
};

}  // namespace lockstep::testing
