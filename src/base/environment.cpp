#include "lockstep/base/environment.hpp"

#include <charconv>
#include <cstdlib>

namespace lockstep {

std::string environment_text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<int64_t> environment_number(const char* name) {
  return parse_natural(environment_text(name));
}

std::optional<int64_t> parse_natural(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

}  // namespace lockstep
