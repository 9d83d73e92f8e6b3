// One name and value as the user wrote it, from any source, and the ways to read that value.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/user_words.hpp"

namespace lockstep {

struct Bounds {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  bool open_below = false;  // `least` itself is out of bounds.
  bool open_above = false;
};

inline constexpr Bounds any_number{};
inline constexpr Bounds not_negative{.least = 0};
inline constexpr Bounds positive{.least = 0, .open_below = true};
inline constexpr Bounds zero_to_one{.least = 0, .most = 1};
inline constexpr Bounds zero_to_below_one{.least = 0, .most = 1, .open_above = true};
// Small enough that products of batch sizes, steps and ranks fit in 64 bits.
inline constexpr Bounds batch_bounds{.least = 1, .most = 1 << 20};
inline constexpr Bounds step_bounds{.least = 0, .most = 1e12};

// A reader throws an InputError that begins with label() if the value is not of its kind.
struct Setting {
  std::string name;
  std::string origin;              // "run.yaml, line 3". Empty on the command line.
  std::vector<std::string> words;  // One, unless the value is a list.
  bool is_list = false;
  bool negated = false;  // Written as no_NAME.

  // "--seed", or "run.yaml, line 3: seed".
  std::string label() const;
  // The value, fit for a message.
  std::string shown() const;
  // Python's None, or a file's null.
  bool is_none() const;
  // Whether the value is `word`, or another spelling of the same number or truth value.
  bool means(std::string_view word) const;

  const std::string& text() const;
  std::string path() const;  // With a leading ~ expanded.
  // A list's words, each also split at its commas and spaces.
  std::vector<std::string> items() const;
  bool boolean() const;
  int64_t integer(Bounds bounds) const;
  double real(Bounds bounds) const;
  size_t choice(const std::vector<std::string>& choices) const;

  // Throws "LABEL is VALUE: `why`".
  [[noreturn]] void refuse(std::string_view why) const;
};

std::optional<bool> parse_boolean(std::string_view word);
std::optional<double> parse_real(std::string_view word);

// Throws one InputError that lists them all, if there are any.
void throw_if_any(const std::vector<std::string>& problems);

}  // namespace lockstep
