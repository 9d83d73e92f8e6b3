#include "option_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

template <class Value>
std::string text_of(const std::optional<Value>& value) {
  return value ? fmt::to_string(*value) : "";
}

}  // namespace

Option& OptionTable::shows(std::function<std::string()> current) {
  last().current = std::move(current);
  return last();
}

Option& OptionTable::custom(const char* name, std::string value_name, std::string fallback,
                            std::string help, Option::Apply apply) {
  options_.push_back({.name = name,
                      .section = section_,
                      .value_name = std::move(value_name),
                      .fallback = std::move(fallback),
                      .help = std::move(help),
                      .training_only = training_only_,
                      .tasks = tasks_,
                      .apply = std::move(apply)});
  return last();
}

Option& OptionTable::add(const char* name, bool& target, const char* help) {
  custom(name, "", target ? "true" : "", help,
         [&target](const Setting& setting) { target = setting.boolean(); });
  last().form = Form::boolean;
  return shows([&target] { return fmt::to_string(target); });
}

Option& OptionTable::add(const char* name, std::optional<bool>& target, const char* help) {
  custom(name, "BOOL", "", help, [&target](const Setting& setting) { target = setting.boolean(); });
  last().form = Form::boolean;
  return shows([&target] { return text_of(target); });
}

Option& OptionTable::add(const char* name, int64_t& target, Bounds bounds, const char* help) {
  custom(name, "N", std::to_string(target), help,
         [&target, bounds](const Setting& setting) { target = setting.integer(bounds); });
  last().takes_none = target == 0;
  return shows([&target] { return fmt::to_string(target); });
}

Option& OptionTable::add(const char* name, std::optional<int64_t>& target, Bounds bounds,
                         const char* help) {
  custom(name, "N", "", help,
         [&target, bounds](const Setting& setting) { target = setting.integer(bounds); });
  return shows([&target] { return text_of(target); });
}

Option& OptionTable::add(const char* name, double& target, Bounds bounds, const char* help) {
  custom(name, "X", fmt::format("{}", target), help,
         [&target, bounds](const Setting& setting) { target = setting.real(bounds); });
  last().takes_none = target == 0;
  return shows([&target] { return fmt::to_string(target); });
}

Option& OptionTable::text(const char* name, std::string& target, const char* help) {
  custom(name, "TEXT", target, help,
         [&target](const Setting& setting) { target = setting.text(); });
  return shows([&target] { return target; });
}

Option& OptionTable::path(const char* name, std::string& target, const char* help) {
  custom(name, "PATH", target, help,
         [&target](const Setting& setting) { target = setting.path(); });
  return shows([&target] { return target; });
}

Option& OptionTable::list(const char* name, std::vector<std::string>& target, const char* help) {
  custom(name, "NAME...", "", help,
         [&target](const Setting& setting) { target = setting.items(); });
  last().form = Form::list;
  return shows([&target] { return fmt::to_string(fmt::join(target, ",")); });
}

void OptionTable::next_edition(std::initializer_list<std::string_view> names) {
  ++edition_;
  for (Option& option : options_) {
    if (std::ranges::count(names, option.name) > 0) option.edition = edition_;
  }
}

std::optional<Option> OptionTable::take(std::string_view name) {
  const auto found = std::ranges::find(options_, name, &Option::name);
  if (found == options_.end()) return std::nullopt;
  Option option = std::move(*found);
  options_.erase(found);
  return option;
}

Option& OptionTable::put(Option option) {
  option.section = section_;
  return options_.emplace_back(std::move(option));
}

Option& OptionTable::add_marked(std::string_view name, Standing standing, const char* why) {
  Form form = Form::one;
  if (name.ends_with('?')) form = Form::boolean;
  if (name.ends_with('*')) form = Form::list;
  if (form != Form::one) name.remove_suffix(1);
  options_.push_back({.name = std::string(name), .form = form, .standing = standing, .help = why});
  return last();
}

void OptionTable::no_effect(std::initializer_list<std::string_view> names, const char* why) {
  for (const std::string_view name : names) add_marked(name, Standing::no_effect, why);
}

void OptionTable::refused(std::initializer_list<std::string_view> names, const char* neutral,
                          const char* why) {
  for (const std::string_view name : names) {
    add_marked(name, Standing::refused, why).fallback = neutral;
  }
}

void OptionTable::apply(const Given& given, std::vector<std::string>& notes) const {
  std::vector<std::string> problems;
  for (const Option& option : options_) {
    const auto found = given.find(option.name);
    if (found == given.end()) continue;
    const Setting& setting = found->second;
    try {
      if (option.apply) {
        option.apply(setting);
      } else if (option.form == Form::boolean) {
        setting.boolean();
      }
      if (option.standing == Standing::refused && !setting.means(option.fallback)) {
        setting.refuse(option.help);
      }
      if (option.standing == Standing::no_effect) {
        notes.push_back(no_effect_note("--" + option.name, option.help));
      }
    } catch (const InputError& error) {
      problems.emplace_back(error.what());
    }
  }
  throw_if_any(problems);
}

std::string no_effect_note(std::string_view name, std::string_view why) {
  return fmt::format("{} has no effect here: {}", name, why);
}

}  // namespace lockstep
