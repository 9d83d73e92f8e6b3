#include "lockstep/config/train_flag_names.hpp"

#include <algorithm>

#include "agent_spelling.hpp"
#include "command_line.hpp"
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "opennmt_flags.hpp"

namespace lockstep {

TrainFlagNames::TrainFlagNames(const Words& arguments) {
  Draft draft;
  table_ = std::make_shared<OptionTable>(are_opennmt_flags(arguments) ? opennmt_train_table()
                                                                      : train_table(draft));
}

std::optional<std::string> TrainFlagNames::option_named(const std::string& name) const {
  std::string plain = name;
  std::ranges::replace(plain, '-', '_');
  for (const std::string& wanted : {plain, option_meant_by(plain)}) {
    for (const Option& option : table_->options()) {
      if (option.name == wanted || std::ranges::count(option.other_names, wanted) > 0) {
        return option.name;
      }
    }
  }
  return std::nullopt;
}

std::string TrainFlagNames::flag_for(const std::string& name) const {
  const auto has_alias = [&](const Option& option) {
    return std::ranges::count(option.other_names, name) > 0;
  };
  const bool is_alias = std::ranges::any_of(table_->options(), has_alias);
  return "--" + (is_alias ? name : option_named(name).value_or(name));
}

std::string TrainFlagNames::hint_on(const std::string& name) const {
  if (std::string advice = table_->advice_on(name); !advice.empty()) return advice;
  Words names;
  for (const Option& option : table_->options()) {
    if (option.standing == Standing::honoured) names.push_back(option.name);
  }
  return suggestion(name, names).erase(0, std::string_view("; ").size());
}

TrainFlagNames::Words TrainFlagNames::secrets() const {
  Words names;
  for (const Option& option : table_->options()) {
    if (option.form == Form::secret) names.push_back(option.name);
  }
  return names;
}

TrainFlagNames::Words TrainFlagNames::without(const Words& arguments, const Words& options) const {
  Words kept;
  bool is_left_out = false;
  for (const std::string& word : arguments) {
    if (is_flag(word)) {
      const std::string given = option_of_flag(word);
      is_left_out = std::ranges::any_of(
          options, [&](const std::string& option) { return option_named(option) == given; });
    }
    if (!is_left_out) kept.push_back(word);
  }
  return kept;
}

// Empty if it is no flag of the table.
std::string TrainFlagNames::option_of_flag(const std::string& word) const {
  const std::string flag = (word.starts_with("--") ? "" : "-") + word.substr(0, word.find('='));
  try {
    Words notes;
    return read_arguments({flag + "=1"}, *table_, notes).begin()->first;
  } catch (const InputError&) {
    return "";
  }
}

}  // namespace lockstep
