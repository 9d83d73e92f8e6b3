// Memory that is handed out like a stack, so that a steady step calls no allocator.
#pragma once

#include "lockstep/device/buffer.hpp"

namespace lockstep {

class Arena {
 public:
  // On a dry stream it has no limit and holds nothing: peak() is then the capacity that is needed.
  Arena(Stream& stream, size_t capacity, std::string label);

  // The contents are undefined.
  Tensor take(DType dtype, int64_t rows, int64_t cols);

  size_t mark() const { return used_; }
  // Frees all that was taken since the mark.
  void rewind(size_t mark = 0) { used_ = mark; }
  size_t peak() const { return peak_; }

 private:
  Buffer memory_;
  size_t used_ = 0;
  size_t peak_ = 0;
};

}  // namespace lockstep
