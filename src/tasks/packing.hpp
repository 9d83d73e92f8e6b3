// Numbers, texts and examples as bytes: for the token cache, and for the way from rank to rank.
#pragma once

#include "lockstep/tasks/token_cache.hpp"

namespace lockstep {

class Packer {
 public:
  void number(int64_t value);
  void text(std::string_view value);
  // Each takes 1, 2 or 4 bytes, as the largest needs.
  void numbers(std::span<const int32_t> values);
  void example(const Example& value);

  std::string bytes;
};

// Reads what a Packer wrote, in the same order. To run out of bytes is a RunError.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  int64_t number();
  std::string text();
  std::vector<int32_t> numbers();
  Example example();

 private:
  std::string_view take(uint64_t count);

  std::string_view rest_;
};

}  // namespace lockstep
