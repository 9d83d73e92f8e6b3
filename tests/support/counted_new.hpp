// Counts calls of operator new. It replaces that for the whole program, so only one source file of
// a program may include it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

inline thread_local int64_t calls_of_new = 0;

// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline.
void* operator new(size_t bytes) {
  ++calls_of_new;
  void* const memory = std::malloc(std::max<size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
// The address sanitizer has its own, whose memory is not for free().
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
