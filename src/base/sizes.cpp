#include "lockstep/base/sizes.hpp"

#include <charconv>
#include <cmath>
#include <map>
#include <string>

#include "lockstep/base/user_words.hpp"

namespace lockstep {

std::optional<int64_t> parse_bytes(std::string_view text) {
  const std::map<std::string, double> units{
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string name = lower_case({rest, text.data() + text.size()});
  std::erase(name, ' ');
  const auto unit = units.find(name);
  if (error != std::errc{} || unit == units.end()) return std::nullopt;
  const double bytes = number * unit->second;
  if (bytes >= 0 && bytes < 1e18) return std::llround(bytes);
  return std::nullopt;
}

}  // namespace lockstep
