// A mapping in a sweep file. Its readers throw an InputError that names the file and the keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lockstep/base/json.hpp"

namespace lockstep {

class SweepSection {
 public:
  SweepSection(const Json& value, std::string file, std::string place = "");

  const Json& json() const { return value_; }
  bool has(const std::string& key) const { return value_.contains(key); }
  void allow_only(const std::vector<std::string>& keys) const;

  // A key without a fallback must be there.
  const Json& at(const std::string& key) const;
  SweepSection section(const std::string& key) const;
  const Json& list(const std::string& key) const;
  std::string text(const std::string& key) const;
  size_t choice(const std::string& key, const std::vector<std::string>& words) const;
  double number(const std::string& key, std::optional<double> fallback = {}) const;
  double positive(const std::string& key, std::optional<double> fallback = {}) const;
  int64_t count(const std::string& key) const;  // At least 1.

  [[noreturn]] void refuse(std::string_view why) const;

 private:
  const Json& value_;
  std::string file_;
  std::string place_;
};

}  // namespace lockstep
