#include "section.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/base/error.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {

SweepSection::SweepSection(const Json& value, std::string file, std::string place)
    : value_(value), file_(std::move(file)), place_(std::move(place)) {
  if (!value.is_object()) refuse("expected lines of the form `name: value`");
}

void SweepSection::allow_only(const std::vector<std::string>& keys) const {
  for (const auto& member : value_.items()) {
    if (std::ranges::count(keys, member.key()) > 0) continue;
    const std::string hint = suggestion(member.key(), keys);
    refuse(fmt::format("\"{}\" does not belong here{}", name_without_value(member.key()),
                       hint.empty() ? "; the keys are " + join(keys) : hint));
  }
}

const Json& SweepSection::at(const std::string& key) const {
  if (!has(key)) refuse(key + " is missing");
  return value_.at(key);
}

SweepSection SweepSection::section(const std::string& key) const {
  return {at(key), file_, (place_.empty() ? "" : place_ + ".") + name_without_value(key)};
}

const Json& SweepSection::list(const std::string& key) const {
  if (!at(key).is_array() || at(key).empty()) refuse(key + " must be a list that is not empty");
  return at(key);
}

std::string SweepSection::text(const std::string& key) const {
  const Json& value = at(key);
  if (value.is_structured() || value.is_null()) refuse(key + " must be text");
  return value.is_string() ? value.get<std::string>() : value.dump();
}

size_t SweepSection::choice(const std::string& key, const std::vector<std::string>& words) const {
  const std::string word = text(key);
  const auto found = std::ranges::find(words, lower_case(word));
  if (found == words.end()) {
    refuse(fmt::format("{} is \"{}\": expected one of {}{}", key, without_tokens(word), join(words),
                       suggestion(word, words)));
  }
  return found - words.begin();
}

double SweepSection::number(const std::string& key, std::optional<double> fallback) const {
  if (fallback && !has(key)) return *fallback;
  if (!at(key).is_number()) refuse(key + " must be a number");
  return at(key);
}

double SweepSection::positive(const std::string& key, std::optional<double> fallback) const {
  const double value = number(key, fallback);
  if (value <= 0) refuse(fmt::format("{} is {}: it must be above 0", key, value));
  return value;
}

int64_t SweepSection::count(const std::string& key) const {
  const double value = positive(key);
  if (value != std::floor(value) || value > 1e9) {
    refuse(fmt::format("{} is {}: expected a whole number, up to a billion", key, value));
  }
  return static_cast<int64_t>(value);
}

void SweepSection::refuse(std::string_view why) const {
  throw InputError("{}: {}{}", file_, place_.empty() ? "" : place_ + ": ", why);
}

}  // namespace lockstep
