#include "split_patterns.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

namespace lockstep {
namespace {

using Segments = std::vector<std::string>;

constexpr const char* shard_ending = "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*";

Segments segments_of(const std::string& path) {
  Segments segments;
  for (size_t begin = 0; begin < path.size();) {
    const size_t end = std::min(path.find('/', begin), path.size());
    std::string segment = path.substr(begin, end - begin);
    if (!segment.empty() && segment != ".") segments.push_back(std::move(segment));
    begin = end + 1;
  }
  return segments;
}

int count_concealed(const Segments& path) {
  int count = 0;
  for (size_t i = 0; i < path.size(); ++i) {
    if (path[i].starts_with('.') || (path[i].starts_with("__") && i + 1 < path.size())) ++count;
  }
  return count;
}

bool segments_match(const Segments& pattern, const Segments& path) {
  // reached[i]: the pattern so far matches the path's first i segments.
  std::vector<char> reached(path.size() + 1, 0);
  reached[0] = 1;
  for (const std::string& part : pattern) {
    if (part == "**" && &part != &pattern.back()) {
      std::fill(std::find(reached.begin(), reached.end(), 1), reached.end(), 1);
      continue;
    }
    if (part == "**") return std::find(reached.begin(), reached.end() - 1, 1) != reached.end() - 1;
    for (size_t i = path.size(); i > 0; --i) {
      reached[i] = static_cast<char>(reached[i - 1] == 1 &&
                                     fnmatch(part.c_str(), path[i - 1].c_str(), FNM_NOESCAPE) == 0);
    }
    reached[0] = 0;
  }
  return reached.back() == 1;
}

// The longest stretch that a matching file's name must hold as it is.
std::string longest_literal(const std::string& pattern) {
  std::string longest;
  for (size_t begin = 0; begin < pattern.size();) {
    size_t end = std::min(pattern.find_first_of("*?[/", begin), pattern.size());
    if (end - begin > std::max<size_t>(longest.size(), 1))
      longest = pattern.substr(begin, end - begin);
    if (pattern[end] == '[') end = std::min(pattern.find(']', end + 3), pattern.size());
    begin = end + 1;
  }
  return longest;
}

std::vector<SplitPatterns> patterns_of_shards(const std::vector<std::string>& files) {
  std::set<std::string> names;
  for (const std::string& file : files_matching(fmt::format("data/*{}", shard_ending), files)) {
    size_t end = file.rfind('-');
    while (fnmatch(shard_ending, file.c_str() + end, 0) != 0) --end;
    names.insert(file.substr(5, end - 5));
  }
  std::vector<SplitPatterns> splits;
  splits.reserve(names.size());
  for (const std::string& name : names) splits.push_back({name, {"data/" + name + shard_ending}});
  return splits;
}

// In a form, {0} is a split's word and {1} is what may part it from the rest of a name.
std::vector<SplitPatterns> patterns_of_words(const std::vector<std::string>& forms,
                                             const std::vector<std::string>& files) {
  const std::vector<SplitPatterns> words{{"train", {"train", "training"}},
                                         {"validation", {"validation", "valid", "dev", "val"}},
                                         {"test", {"test", "testing", "eval", "evaluation"}}};
  std::vector<SplitPatterns> splits;
  for (const SplitPatterns& of_split : words) {
    SplitPatterns split{of_split.name};
    for (const std::string& word : of_split.patterns) {
      for (const std::string& form : forms) {
        std::string pattern = fmt::format(fmt::runtime(form), word, "[-._ 0-9]");
        if (!files_matching(pattern, files).empty()) split.patterns.push_back(std::move(pattern));
      }
    }
    if (!split.patterns.empty()) splits.push_back(std::move(split));
  }
  return splits;
}

}  // namespace

std::vector<std::string> files_matching(const std::string& pattern,
                                        const std::vector<std::string>& files) {
  const Segments wanted = segments_of(pattern);
  const std::string literal = longest_literal(pattern);
  std::vector<std::string> found;
  for (const std::string& file : files) {
    if (file.find(literal) == std::string::npos) continue;
    const Segments path = segments_of(file);
    if (segments_match(wanted, path) && count_concealed(path) == count_concealed(wanted)) {
      found.push_back(file);
    }
  }
  return found;
}

std::vector<SplitPatterns> usual_split_patterns(const std::vector<std::string>& files) {
  std::vector<SplitPatterns> splits = patterns_of_shards(files);
  if (splits.empty()) {
    splits = patterns_of_words({"**/{0}/**", "**/{0}{1}*/**", "**/*{1}{0}/**", "**/*{1}{0}{1}*/**"},
                               files);
  }
  if (splits.empty()) splits = patterns_of_words({"**/{0}{1}*", "**/*{1}{0}{1}*"}, files);
  if (splits.empty()) splits = {{"train", {"**"}}};
  return splits;
}

}  // namespace lockstep
