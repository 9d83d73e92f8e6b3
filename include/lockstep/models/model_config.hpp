// A model's config.json, with errors that name the file and the key.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"

namespace lockstep {

class ModelConfig {
 public:
  // `path` is the file or its folder. `overrides` is "key=value,key=value".
  explicit ModelConfig(const fs::path& path, const std::string& overrides = "");

  // A key that is absent or null gives the fallback, which is the default in transformers.
  int64_t size(const std::string& key, int64_t fallback, int64_t least = 1) const;
  float number(const std::string& key, float fallback) const;
  float probability(const std::string& key, float fallback) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;

  [[noreturn]] void refuse(const std::string& key, const std::string& cause) const;
  // Refuses an override of a key that the file lacks and the model did not ask for.
  void check_overrides() const;

  // The text of config.json for a model with this head and f32 weights.
  std::string saved_as(const std::string& architecture) const;

 private:
  const Json* find(const std::string& key) const;

  std::string origin_;
  std::shared_ptr<Json> values_;
  mutable std::set<std::string> unknown_overrides_;
};

}  // namespace lockstep
