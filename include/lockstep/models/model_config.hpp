// A model's config.json, with errors that name the file and the key.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"
#include "lockstep/device/dtype.hpp"

namespace lockstep {

class ModelConfig {
 public:
  // `path` is the file or its folder. `overrides` is "key=value,key=value".
  explicit ModelConfig(const fs::path& path, const std::string& overrides = "");
  // A config that no file holds. Errors name `origin`.
  static ModelConfig of_values(const Json& values, const std::string& origin);

  // A key that is absent or null gives the fallback, which is the default in transformers.
  // "outer.inner" is a key of a nested object.
  int64_t size(const std::string& key, int64_t fallback, int64_t least = 1) const;
  float number(const std::string& key, float fallback) const;
  float probability(const std::string& key, float fallback) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;
  std::vector<std::string> texts(const std::string& key) const;
  // A string, or a number or truth value as it is written.
  std::string word(const std::string& key) const;
  // Neither absent nor null, nor an empty object.
  bool has(const std::string& key) const;
  // For the few keys at the top whose null is not their default.
  bool is_null(const std::string& key) const;

  // A copy in which a key at the top has this value.
  ModelConfig with(const std::string& key, const Json& value) const;

  [[noreturn]] void refuse(const std::string& key, const std::string& cause) const;
  // Refuses an override of a key that the file lacks and the model did not ask for.
  void check_overrides() const;

  // The text of config.json for a model with this head and weights of this type.
  std::string saved_as(const std::string& architecture, DType dtype = DType::f32) const;

 private:
  ModelConfig() = default;
  const Json* find(const std::string& key) const;

  std::string origin_;
  std::shared_ptr<Json> values_;
  mutable std::set<std::string> unknown_overrides_;
};

}  // namespace lockstep
