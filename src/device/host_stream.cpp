// The streams that do their work at once: the host's, and the dry one that does none.
#include <sys/mman.h>

#include <cstring>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/device/stream.hpp"

namespace lockstep {
namespace {

// Memory comes straight from the kernel: it is zero, and takes no room until it is touched.
class MappedStream : public Stream {
 public:
  explicit MappedStream(int protection) : protection_(protection) {}

  void* allocate(size_t bytes, std::string_view label) override {
    void* data = mmap(nullptr, bytes, protection_, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      throw RunError("out of memory: cannot allocate {} for {}",
                     format_bytes(static_cast<int64_t>(bytes)), label);
    }
    madvise(data, bytes, MADV_HUGEPAGE);  // Only a hint; matrix products miss the TLB less.
    return data;
  }
  void release(void* data, size_t bytes) noexcept override { munmap(data, bytes); }
  void synchronize() override {}

 private:
  int protection_;
};

class HostStream final : public MappedStream {
 public:
  HostStream() : MappedStream(PROT_READ | PROT_WRITE) {}

  Space space() const override { return Space::host; }
  std::string device_name() const override { return "CPU"; }
  void copy(const Tensor& from, const Tensor& to) override {
    check_copy(from, to);
    const Computing computing;
    if (to.count() > 0) std::memmove(to.data, from.data, to.bytes());
  }
  void zero(const Tensor& tensor) override {
    const Computing computing;
    if (tensor.count() > 0) std::memset(tensor.data, 0, tensor.bytes());
  }
};

// Its addresses are real and inaccessible, so code that looks at a value faults.
class DryStream final : public MappedStream {
 public:
  DryStream() : MappedStream(PROT_NONE) {}

  Space space() const override { return Space::dry; }
  std::string device_name() const override { return "dry run"; }
  void copy(const Tensor& from, const Tensor& to) override { check_copy(from, to); }
  void zero(const Tensor& /*tensor*/) override {}
};

}  // namespace

void Stream::check_copy(const Tensor& from, const Tensor& to) {
  if (from.count() != to.count() || from.dtype != to.dtype) {
    throw RunError("cannot copy {} {} values into {} {} values", from.count(), name_of(from.dtype),
                   to.count(), name_of(to.dtype));
  }
}

std::unique_ptr<Stream> make_host_stream() { return std::make_unique<HostStream>(); }

std::unique_ptr<Stream> make_dry_stream() { return std::make_unique<DryStream>(); }

}  // namespace lockstep
