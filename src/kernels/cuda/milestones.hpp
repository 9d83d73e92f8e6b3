// Shows the watchdog that a GPU is getting through its queue, while the host only waits for it.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <chrono>
#include <memory>

#include "lockstep/device/stream.hpp"

namespace lockstep {

// An event after every few launches. In a long wait, each one that is passed is a heartbeat.
class Milestones {
 public:
  explicit Milestones(Stream& stream);
  ~Milestones();
  Milestones(const Milestones&) = delete;
  Milestones& operator=(const Milestones&) = delete;

  void note_launch();

 private:
  using Clock = std::chrono::steady_clock;
  void look();

  cudaStream_t stream_;
  // They span as many launches as CUDA queues before it makes the host wait.
  std::array<cudaEvent_t, 64> events_{};
  size_t launches_ = 0;
  size_t placed_ = 0;
  size_t passed_ = 0;
  Clock::time_point last_look_ = Clock::now();
  std::shared_ptr<const WaitCheck> check_ = std::make_shared<WaitCheck>([this] { look(); });
};

}  // namespace lockstep
