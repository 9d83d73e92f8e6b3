#include "command_line.hpp"

#include <algorithm>
#include <cctype>

#include "agent_spelling.hpp"
#include "documents.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// Word processors and web pages turn two hyphens into one of these.
bool begins_with_long_dash(std::string_view word) {
  return word.starts_with("–") || word.starts_with("—");
}

// What is wrong with a word that is neither a flag nor a flag's value.
std::string_view fault_of_stray(const std::string& word, bool is_first) {
  const size_t begin = word.find_first_not_of(" \t\r");
  if (!word.empty() && (begin == std::string::npos || is_flag(word.substr(begin)))) {
    return "begins with white space; look for some after a backslash that ends a line";
  }
  if (is_first) return "is neither a flag nor a .json or .yaml file of flags";
  return is_flag_file(word)
             ? "names a file that belongs to no flag; a file of flags must come first"
             : "is neither a flag nor a value that belongs to one";
}

class ArgumentReader {
 public:
  ArgumentReader(const OptionTable& table, std::vector<std::string>& notes)
      : table_(table), notes_(notes) {
    for (const Option& option : table.options()) {
      by_name_.emplace(option.name, &option);
      for (const std::string& name : option.other_names) by_name_.emplace(name, &option);
    }
  }

  void read_file(std::vector<Setting> settings) {
    for (Setting& setting : settings) {
      if (setting.name.starts_with('_')) continue;  // A comment, or Trainer's own _n_gpu.
      if (setting.name.starts_with("--")) setting.name.erase(0, 2);
      const Option& option = find(setting);
      if (!setting.is_list) respell_python_value(option, setting);
      keep(option, std::move(setting));
    }
  }

  void read_flags(const std::vector<std::string>& words, size_t next) {
    std::string previous;
    while (next < words.size()) {
      Setting setting = read_flag(words[next], next, previous);
      ++next;
      const Option& option = find(setting);
      if (setting.words.empty() && !setting.negated) {
        while (next < words.size() && !is_flag(words[next]) &&
               (setting.words.empty() || option.form == Form::list)) {
          setting.words.push_back(words[next++]);
        }
      }
      if (setting.words.empty()) {
        if (option.form != Form::boolean && option.form != Form::secret) {
          throw InputError("{} needs a value", setting.label());
        }
        setting.words = {"true"};
      }
      setting.is_list = setting.words.size() > 1;
      respell_python_value(option, setting);
      previous = setting.label();
      keep(option, std::move(setting));
    }
  }

  Given take() { return std::move(given_); }

 private:
  // A word that is not a flag is never quoted: it may be a token whose flag was mistyped.
  static Setting read_flag(const std::string& word, size_t index, const std::string& previous) {
    const std::string place = fmt::format("argument {}{}", index + 1,
                                          previous.empty() ? "" : ", after " + previous + ",");
    if (!is_flag(word)) throw InputError("{} {}", place, fault_of_stray(word, index == 0));
    if (!word.starts_with("--")) {
      throw InputError("{} begins with {}; a flag begins with two hyphens", place,
                       begins_with_long_dash(word) ? "a long dash" : "one hyphen");
    }
    const size_t equals = word.find('=');
    if (equals == std::string::npos) return {.name = word.substr(2)};
    return {.name = word.substr(2, equals - 2), .words = {word.substr(equals + 1)}};
  }

  // Also gives `setting` its full name.
  const Option& find(Setting& setting) const {
    std::string name = setting.name;
    std::ranges::replace(name, '-', '_');
    auto found = by_name_.find(name);
    if (found == by_name_.end()) found = by_name_.find(option_meant_by(name));
    if (found == by_name_.end() && name.starts_with("no_")) {
      found = by_name_.find(name.substr(3));
      setting.negated = found != by_name_.end() && found->second->form == Form::boolean;
      if (!setting.negated) found = by_name_.end();
    }
    if (found != by_name_.end()) {
      setting.name = name;
      return *found->second;
    }
    const Option* option =
        setting.origin.empty() && table_.advice_on(name).empty() ? complete(name) : nullptr;
    if (option == nullptr) refuse_unknown(setting);
    setting.name = option->name;
    return *option;
  }

  const Option* complete(const std::string& prefix) const {
    std::vector<const Option*> options;
    std::vector<std::string> flags;
    for (const auto& [name, option] : by_name_) {
      if (!prefix.empty() && name.starts_with(prefix) && std::ranges::count(options, option) == 0) {
        options.push_back(option);
        flags.push_back("--" + name);
      }
    }
    if (options.empty()) return nullptr;
    const Option* earliest = *std::ranges::min_element(options, {}, &Option::edition);
    if (std::ranges::count(options, earliest->edition, &Option::edition) > 1) {
      throw InputError("--{} could be any of {}", prefix, join(flags, 8));
    }
    return earliest;
  }

  [[noreturn]] void refuse_unknown(const Setting& setting) const {
    std::vector<std::string> names;
    names.reserve(by_name_.size());
    for (const auto& entry : by_name_) names.push_back(entry.first);
    const std::string name = name_without_value(setting.name);
    const bool on_command_line = setting.origin.empty();
    std::string hint =
        suggestion(name.substr(0, name.find("...")), names, on_command_line ? "--" : "");
    if (const auto advice = table_.advice_on(name); !advice.empty())
      hint = fmt::format("; {}", advice);
    if (hint.empty()) hint = "; --help lists the options";
    if (on_command_line) throw InputError("unknown option --{}{}", name, hint);
    throw InputError("{}: unknown option \"{}\"{}", setting.origin, name, hint);
  }

  void keep(const Option& option, Setting setting) {
    // Trainer's own dumps list an old name as None beside the new one.
    if (setting.is_none() && setting.name != option.name) return;
    if (const auto earlier = given_.find(option.name); earlier != given_.end()) {
      const Setting& old = earlier->second;
      if (!old.origin.empty() && (old.words != setting.words || old.negated != setting.negated)) {
        notes_.push_back(fmt::format("{} overrides {}", setting.label(), old.label()));
      }
      given_.erase(earlier);
    }
    if (!setting.is_none() || !option.takes_none) given_.emplace(option.name, std::move(setting));
  }

  const OptionTable& table_;
  std::map<std::string, const Option*> by_name_;
  std::vector<std::string>& notes_;
  Given given_;
};

}  // namespace

bool is_flag(std::string_view word) {
  if (begins_with_long_dash(word)) return true;
  if (word.size() < 2 || word[0] != '-') return false;
  return word[1] != '.' && std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::optional<int64_t> take_integer_flag(std::vector<std::string>& arguments,
                                         const std::string& name, Bounds bounds) {
  std::optional<int64_t> value;
  for (auto word = arguments.begin(); word != arguments.end();) {
    const size_t equals = word->find('=');
    std::string flag = word->substr(0, equals);
    std::ranges::replace(flag, '-', '_');
    if (!word->starts_with("--") || flag.substr(2) != name) {
      ++word;
      continue;
    }
    const bool has_value = equals != std::string::npos;
    if (!has_value && word + 1 == arguments.end()) throw InputError("--{} needs a number", name);
    const Setting setting{.name = name, .words = {has_value ? word->substr(equals + 1) : word[1]}};
    value = setting.integer(bounds);
    word = arguments.erase(word, word + (has_value ? 1 : 2));
  }
  return value;
}

Given read_arguments(const std::vector<std::string>& arguments, const OptionTable& table,
                     std::vector<std::string>& notes) {
  ArgumentReader reader(table, notes);
  const bool has_file = !arguments.empty() && !is_flag(arguments[0]) && is_flag_file(arguments[0]);
  if (has_file) reader.read_file(read_flag_file(arguments[0]));
  reader.read_flags(arguments, has_file ? 1 : 0);
  return reader.take();
}

Given read_arguments(std::vector<Setting> from_file, const std::vector<std::string>& flags,
                     const OptionTable& table, std::vector<std::string>& notes) {
  ArgumentReader reader(table, notes);
  reader.read_file(std::move(from_file));
  reader.read_flags(flags, 0);
  return reader.take();
}

}  // namespace lockstep
