// A value in one of a tokenizer's JSON files. It knows its place, so that errors can name it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep::text {

// As read_file, and refuses the pointer that Git LFS leaves in place of a file.
std::string read_stored_file(const fs::path& file);
// Not a lockstep::Json, whose objects take quadratic time to build: a vocabulary is one object.
nlohmann::json read_large_json(const fs::path& file);

class Spec {
 public:
  Spec(std::string file, nlohmann::json root);
  static Spec read(const fs::path& file);
  static Spec empty();  // An object with no members.

  // An object's member. One that is absent reads as null.
  Spec operator[](std::string_view key) const;
  bool has(std::string_view key) const;
  // A list's element, and its length.
  Spec at(size_t index) const;
  size_t size() const;
  int64_t member_count() const;
  void for_each_member(const std::function<void(const std::string&, const Spec&)>& visit) const;

  bool is_null() const;
  bool is_string() const;
  bool is_list() const;
  bool is_object() const;
  bool is_binary() const;  // Never in a JSON file, but in what is converted from another kind.

  // Each of these fails on a value of another type.
  const std::string& string() const;
  std::string binary() const;
  double number() const;
  int32_t id() const;
  std::optional<bool> flag() const;  // Empty for null.

  // The file, and the place in it.
  std::string where() const;
  [[noreturn]] void fail(std::string_view cause) const;

  // What `choices` holds under `name`. Any other name is refused, with a list of those it has.
  template <class T, size_t N>
  T choose(std::string_view name,
           const std::array<std::pair<std::string_view, T>, N>& choices) const {
    std::vector<std::string> names;
    for (const auto& [candidate, choice] : choices) {
      if (candidate == name) return choice;
      names.emplace_back(candidate);
    }
    refuse(name, names);
  }

 private:
  struct Document;
  Spec(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string place);
  void expect(bool holds, std::string_view wanted) const;
  [[noreturn]] void refuse(std::string_view name, const std::vector<std::string>& supported) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string place_;
};

// The settings of tokenizer_config.json that win over tokenizer.json, as they do in transformers.
struct Overrides {
  std::optional<bool> lowercase;
  std::optional<bool> strip_accents;
  std::optional<bool> split_chinese;
  std::optional<bool> add_prefix_space;
  std::optional<bool> trim_offsets;
  bool exact_scores = false;  // Unigram's scores went through Python, not the library's parser.
};

}  // namespace lockstep::text
