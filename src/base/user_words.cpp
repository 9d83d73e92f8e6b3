#include "lockstep/base/user_words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "lockstep/base/wording.hpp"

namespace lockstep {

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

std::string without_tokens(std::string_view text) {
  constexpr size_t longest = 400;
  const std::string lower = lower_case(text);
  size_t end = longest;
  for (const std::string_view mark : {"token=", "token:", "token ", "token,", "token\""}) {
    if (const size_t at = lower.find(mark); at != std::string::npos) {
      end = std::min(end, at + mark.size());
    }
  }
  // The Hub's tokens are "hf_" and a long word in mixed case; a folder may be called hf_cache.
  for (size_t at = text.find("hf_"); at != std::string_view::npos; at = text.find("hf_", at + 3)) {
    const std::string_view word = text.substr(at + 3, text.find_first_of("/._- ", at + 3) - at - 3);
    if (word.size() > 12 || word != lower_case(word)) end = std::min(end, at + 3);
  }
  return end >= text.size() ? std::string(text) : std::string(text.substr(0, end)) + "...";
}

std::string name_without_value(std::string_view name) {
  size_t end = name.find_first_of(" \t\r\n=:");
  if (const size_t at = name.find("token"); at != std::string_view::npos) {
    const std::string_view rest = name.substr(at + 5);
    if (!rest.starts_with("iz") && !rest.starts_with("s_")) end = std::min(end, at + 5);
  }
  return without_tokens(end >= name.size() ? name : std::string(name.substr(0, end)) + "...");
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view prefix) {
  const std::optional<std::string> nearest = nearest_spelling(word, candidates);
  return nearest ? fmt::format("; did you mean {}{}?", prefix, *nearest) : "";
}

}  // namespace lockstep
