// A template comes with a downloaded model, so its steps, memory and stack are bounded.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "lockstep/base/error.hpp"

namespace lockstep::jinja {

inline constexpr int deepest_nesting = 100;        // Of tags, of brackets, and of values.
inline constexpr int tallest_expression = 400;     // a + b + c is 3 tall.
inline constexpr int deepest_evaluation = 600;     // Tags, expressions and macro calls under way.
inline constexpr int64_t longest_range = 100'000;  // As in Jinja's sandbox.

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
inline constexpr int64_t limit_divisor = 64;  // Or a fuzzer spends its time reaching these limits.
#else
inline constexpr int64_t limit_divisor = 1;
#endif
inline constexpr int64_t most_steps = 10'000'000 / limit_divisor;
inline constexpr int64_t most_items_touched = 200'000'000 / limit_divisor;
inline constexpr int64_t largest_value = (int64_t{64} << 20) / limit_divisor;  // Bytes.
inline constexpr int64_t most_bytes_made = (int64_t{1} << 30) / limit_divisor;

// One step can be any amount of work: range(99999)|select('in', range(99999)) is one. So values
// count the items that they copy and compare, for the template that this thread is working on.
class Work {
 public:
  static void begin() { items() = 0; }
  static void count(int64_t more) {
    items() += more;
    if (items() <= most_items_touched) return;
    throw InputError("the template copies or compares more than {} items", most_items_touched);
  }
  static void count_bytes(size_t bytes) { count(1 + static_cast<int64_t>(bytes / 16)); }
  // At worst, each byte of what is sought meets each place where it might be.
  static void count_search(std::string_view text, std::string_view sought) {
    const size_t places = text.size() - std::min(text.size(), sought.size());
    count(static_cast<int64_t>(places * sought.size() / 1024));
  }

 private:
  static int64_t& items() {
    thread_local int64_t counted = 0;
    return counted;
  }
};

inline void check_size(int64_t bytes) {
  if (bytes > largest_value) {
    throw InputError("a value or the output grows beyond {} MiB", largest_value >> 20);
  }
}

inline void append(std::string& text, std::string_view more) {
  check_size(std::ssize(text) + std::ssize(more));
  text += more;
}

// Counts one level for as long as it lives.
class Level {
 public:
  Level(int& depth, int most, std::string_view what) : depth_(depth) {
    if (depth_ >= most) throw InputError("{} are nested more than {} deep", what, most);
    ++depth_;
  }
  ~Level() { --depth_; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

 private:
  int& depth_;
};

}  // namespace lockstep::jinja
