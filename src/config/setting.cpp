#include "setting.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// As Python reads them: " +1_000 " is a number.
template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  word.remove_prefix(std::min(word.size(), word.find_first_not_of(" \t\r")));
  word = word.substr(0, word.find_last_not_of(" \t\r") + 1);
  if (word.starts_with('+')) word.remove_prefix(1);
  std::string digits(word);
  std::erase(digits, '_');
  Number number{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

void check_bounds(const Setting& setting, double number, Bounds bounds) {
  if (number < bounds.least || (bounds.open_below && number == bounds.least)) {
    setting.refuse(
        fmt::format("it must be {} {}", bounds.open_below ? "above" : "at least", bounds.least));
  }
  if (number > bounds.most || (bounds.open_above && number == bounds.most)) {
    setting.refuse(
        fmt::format("it must be {} {}", bounds.open_above ? "below" : "at most", bounds.most));
  }
}

}  // namespace

std::string Setting::label() const {
  return origin.empty() ? "--" + name : fmt::format("{}: {}", origin, name);
}

std::string Setting::shown() const {
  const std::string value = without_tokens(join(words));
  if (is_list) return "[" + value + "]";
  return parse_number<double>(value) || parse_boolean(value) ? value : '"' + value + '"';
}

bool Setting::is_none() const { return !is_list && words.front() == "None"; }

bool Setting::means(std::string_view word) const {
  if (words.size() != 1) return words.empty() && word.empty();
  if (const auto number = parse_number<double>(word)) {
    return parse_number<double>(words[0]) == number;
  }
  if (const auto truth = parse_boolean(word)) return parse_boolean(words[0]) == (*truth != negated);
  return words[0] == word;
}

const std::string& Setting::text() const {
  if (is_list) refuse("expected one value, not a list");
  const std::string& word = words.front();
  if (word.starts_with("“") || word.starts_with("‘") || word.starts_with("”")) {
    // Not quoted back: this may be a token.
    throw InputError("{}: the value is in curly quotes; use straight ones", label());
  }
  return word;
}

std::string Setting::path() const { return expand_home(text()); }

std::vector<std::string> Setting::items() const {
  std::vector<std::string> found;
  for (const std::string& word : words) {
    std::string spaced = Setting{.name = name, .origin = origin, .words = {word}}.text();
    std::ranges::replace(spaced, ',', ' ');
    std::istringstream stream(spaced);
    for (std::string item; stream >> item;) found.push_back(item);
  }
  return found;
}

bool Setting::boolean() const {
  const std::optional<bool> truth = parse_boolean(text());
  if (!truth) refuse("expected true or false");
  return *truth != negated;
}

int64_t Setting::integer(Bounds bounds) const {
  std::optional<int64_t> whole = parse_number<int64_t>(text());
  if (!whole) {  // Configs often have 2e8 or 32.0.
    const std::optional<double> number = parse_number<double>(text());
    if (!number || *number != std::floor(*number)) refuse("expected a whole number");
    if (std::abs(*number) >= 0x1p63) refuse("it is too large");
    whole = static_cast<int64_t>(*number);
  }
  check_bounds(*this, static_cast<double>(*whole), bounds);
  return *whole;
}

double Setting::real(Bounds bounds) const {
  const std::optional<double> number = parse_number<double>(text());
  if (!number) refuse("expected a number");
  check_bounds(*this, *number, bounds);
  return *number;
}

size_t Setting::choice(const std::vector<std::string>& choices) const {
  const std::string word = lower_case(text());
  const auto found = std::ranges::find(choices, word, lower_case);
  if (found == choices.end()) {
    refuse(fmt::format("expected {}{}{}", choices.size() > 1 ? "one of " : "", join(choices),
                       suggestion(text(), choices)));
  }
  return found - choices.begin();
}

void Setting::refuse(std::string_view why) const {
  throw InputError("{} is {}: {}", label(), shown(), why);
}

std::optional<bool> parse_boolean(std::string_view word) {
  const std::string lower = lower_case(word);
  for (const char* yes : {"true", "t", "yes", "y", "1", "on"}) {
    if (lower == yes) return true;
  }
  for (const char* no : {"false", "f", "no", "n", "0", "off"}) {
    if (lower == no) return false;
  }
  return std::nullopt;
}

std::optional<double> parse_real(std::string_view word) { return parse_number<double>(word); }

void throw_if_any(const std::vector<std::string>& problems) {
  if (problems.empty()) return;
  if (problems.size() == 1) throw InputError("{}", problems.front());
  std::string list;
  for (const std::string& problem : problems) list += "\n  " + problem;
  throw InputError("{} problems with the options:{}", problems.size(), list);
}

}  // namespace lockstep
