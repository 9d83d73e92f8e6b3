// Walks over a binary file's bytes, and never past their end.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "lockstep/base/error.hpp"

namespace lockstep {

static_assert(std::endian::native == std::endian::little, "the files' numbers are little-endian");

class ByteReader {
 public:
  // `origin` names the file, and has to outlive the reader.
  ByteReader(std::string_view bytes, std::string_view origin, uint64_t position = 0)
      : bytes_(bytes), origin_(origin) {
    take(position);
  }

  uint64_t position() const { return position_; }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size() - position_) {
      throw InputError("{}: the file is truncated or damaged: {} bytes are expected at byte {}",
                       origin_, count, position_);
    }
    position_ += count;
    return {bytes_.data() + position_ - count, count};
  }

  // Unsigned, of up to 8 bytes.
  uint64_t number(size_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  // Without its line feed.
  std::string_view line() {
    const std::string_view text =
        take(std::min(bytes_.find('\n', position_), bytes_.size()) - position_);
    take(1);
    return text;
  }

 private:
  std::string_view bytes_;
  std::string_view origin_;
  uint64_t position_ = 0;
};

}  // namespace lockstep
