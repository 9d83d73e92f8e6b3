// A value that must never be printed or saved. It cannot be formatted or turned into JSON.
#pragma once

#include <string>
#include <utility>

namespace lockstep {

class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string value) : value_(std::move(value)) {}
  bool empty() const { return value_.empty(); }
  const std::string& reveal() const { return value_; }

 private:
  std::string value_;
};

}  // namespace lockstep
