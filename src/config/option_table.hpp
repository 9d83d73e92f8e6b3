// Options, each declared once and bound to the variable that it sets. Parsing, --help and the
// reference page all read the same table.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "setting.hpp"

namespace lockstep {

// How many words follow the flag. The values of a secret are never shown.
enum class Form : uint8_t { boolean, one, list, secret };

enum class Standing : uint8_t { honoured, no_effect, refused };

struct Option {
  using Apply = std::function<void(const Setting&)>;

  std::string name;
  std::vector<std::string> other_names;
  Form form = Form::one;
  Standing standing = Standing::honoured;
  std::string section;
  std::string value_name;  // "N", "PATH", "no|steps|epoch"
  std::string fallback;    // The default; for a refused option, the value that is accepted.
  std::string help;        // Or why it has no effect, or is refused.
  bool takes_none = true;  // None stands for the default.
  bool training_only = false;
  std::vector<std::string> tasks;  // Those that read it; empty if all do.
  int edition = 0;                 // Of the options that share a prefix, the earliest has it.
  Apply apply;
  std::function<std::string()> current;  // The variable's value now; null for a custom option.

  Option& also(std::string other_name) {
    other_names.push_back(std::move(other_name));
    return *this;
  }
  Option& for_training() {
    training_only = true;
    return *this;
  }
};

// The last setting of each option that the user gave, under the option's own name.
using Given = std::map<std::string, Setting, std::less<>>;

// A variable's value when it is bound is the option's default. The reference that a declaration
// returns is good until the next one.
class OptionTable {
 public:
  void section(std::string title, std::vector<std::string> tasks = {}) {
    section_ = std::move(title);
    tasks_ = std::move(tasks);
    training_only_ = false;
  }
  // The rest of this section's options do nothing without --do_train.
  void rest_are_for_training() { training_only_ = true; }

  Option& add(const char* name, bool& target, const char* help);
  Option& add(const char* name, std::optional<bool>& target, const char* help);
  Option& add(const char* name, int64_t& target, Bounds bounds, const char* help);
  Option& add(const char* name, std::optional<int64_t>& target, Bounds bounds, const char* help);
  Option& add(const char* name, double& target, Bounds bounds, const char* help);
  Option& text(const char* name, std::string& target, const char* help);
  Option& path(const char* name, std::string& target, const char* help);
  // Separated by spaces or commas.
  Option& list(const char* name, std::vector<std::string>& target, const char* help);
  Option& custom(const char* name, std::string value_name, std::string fallback, std::string help,
                 Option::Apply apply = {});

  // `words` are in the order of the enumerators.
  template <class Enum>
  Option& choice(const char* name, Enum& target, const std::vector<std::string>& words,
                 const char* help) {
    std::string value_name;
    for (const std::string& word : words) value_name += (value_name.empty() ? "" : "|") + word;
    custom(name, value_name, words[static_cast<size_t>(target)], help,
           [&target, words](const Setting& setting) {
             target = static_cast<Enum>(setting.choice(words));
           });
    return shows([&target, words] { return words[static_cast<size_t>(target)]; });
  }

  // Each name is a flag's, then "?" if it is a boolean or "*" if it takes a list.
  void no_effect(std::initializer_list<std::string_view> names, const char* why);
  // Any value but `neutral` is an error. An empty one stands for "not set".
  void refused(std::initializer_list<std::string_view> names, const char* neutral, const char* why);
  // These came after all that have not been named so, and leave them their abbreviations.
  void next_edition(std::initializer_list<std::string_view> names);
  // For a dialect: takes the option of that name out of the table, if there is one.
  std::optional<Option> take(std::string_view name);
  // Puts it back, in the current section.
  Option& put(Option option);
  Option& last() { return options_.back(); }

  const std::vector<Option>& options() const { return options_; }
  std::span<Option> options_from(size_t first) { return std::span(options_).subspan(first); }

  // What to say of a name that is not an option, and that no spelling leads to.
  void advise(std::string name, std::string advice) {
    advice_[std::move(name)] = std::move(advice);
  }
  std::string advice_on(const std::string& name) const {
    const auto found = advice_.find(name);
    return found == advice_.end() ? "" : found->second;
  }

  // Sets the variables, and adds a note for each option without effect. One error lists every
  // value that is refused.
  void apply(const Given& given, std::vector<std::string>& notes) const;

 private:
  Option& shows(std::function<std::string()> current);
  Option& add_marked(std::string_view name, Standing standing, const char* why);

  std::vector<Option> options_;
  std::map<std::string, std::string> advice_;
  std::string section_;
  std::vector<std::string> tasks_;
  bool training_only_ = false;
  int edition_ = 0;
};

// "NAME has no effect here: WHY"
std::string no_effect_note(std::string_view name, std::string_view why);

}  // namespace lockstep
