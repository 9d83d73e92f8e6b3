#include "staging.hpp"

#include <algorithm>
#include <cstring>

#include "lockstep/device/cuda_calls.hpp"

namespace lockstep {

Staging::Staging(cudaStream_t stream) : stream_(stream) {
  for (Chunk& chunk : chunks_) {
    void* memory = nullptr;
    check_cuda(cudaMallocHost(&memory, chunk_bytes), "pin host memory");
    chunk.memory.reset(memory);
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    chunk.done.reset(event);
  }
}

void Staging::Chunk::empty_out() {
  for (const auto& [staged, to] : deliveries) std::memcpy(to, staged.data(), staged.size());
  deliveries.clear();
  used = 0;
}

std::span<std::byte> Staging::take(size_t bytes) {
  if (chunks_[current_].used == chunk_bytes) {
    check_cuda(cudaEventRecord(chunks_[current_].done.get(), stream_), "record an event");
    current_ = (current_ + 1) % chunks_.size();
    // An event that was never recorded counts as done.
    check_cuda(cudaEventSynchronize(chunks_[current_].done.get()), "finish a copy");
    chunks_[current_].empty_out();
  }
  Chunk& chunk = chunks_[current_];
  const std::span room(static_cast<std::byte*>(chunk.memory.get()) + chunk.used,
                       std::min(bytes, chunk_bytes - chunk.used));
  constexpr size_t alignment = 256;
  chunk.used += (room.size() + alignment - 1) / alignment * alignment;
  return room;
}

void Staging::upload(const std::byte* from, std::byte* to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const std::span<std::byte> room = take(bytes - done);
    std::memcpy(room.data(), from + done, room.size());
    check_cuda(
        cudaMemcpyAsync(to + done, room.data(), room.size(), cudaMemcpyHostToDevice, stream_),
        "copy to the GPU");
    done += room.size();
  }
}

void Staging::download(const std::byte* from, std::byte* to, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const std::span<std::byte> room = take(bytes - done);
    check_cuda(
        cudaMemcpyAsync(room.data(), from + done, room.size(), cudaMemcpyDeviceToHost, stream_),
        "copy from the GPU");
    chunks_[current_].deliveries.push_back({room, to + done});
    done += room.size();
  }
}

void Staging::finish() {
  check_cuda(cudaStreamSynchronize(stream_), "finish the GPU's work");
  // Oldest first, in case two copies have one target.
  for (size_t age = 1; age <= chunks_.size(); ++age) {
    chunks_[(current_ + age) % chunks_.size()].empty_out();
  }
}

}  // namespace lockstep
