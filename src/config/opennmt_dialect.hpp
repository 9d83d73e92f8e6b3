// OpenNMT's way to write options, as `train` and `generate` share it.
#pragma once

#include <functional>

#include "option_table.hpp"

namespace lockstep {

// Whether a flag is one of `markers`, or has one hyphen and `is_own` says that only OpenNMT has it.
// The keys of a file of flags that comes first count as flags with two.
bool is_written_for_opennmt(const std::vector<std::string>& arguments,
                            std::initializer_list<std::string_view> markers,
                            const std::function<bool(const std::string&)>& is_own);

// Takes off the curly quotes around a value, and says whether there were any.
bool unquote(std::string& value);

// As read_arguments(), but a flag may have one hyphen, a value may be in curly quotes, and -config
// names the file.
Given read_opennmt_arguments(const std::vector<std::string>& arguments, const OptionTable& table,
                             std::vector<std::string>& notes);

// OpenNMT's flags for one command, and the options of Lockstep's own that stay usable beside them.
struct Dialect {
  OptionTable own;
  OptionTable base;

  // Moves an option of `base` to `own`, where it goes by `name` first.
  Option& rename(const char* name, const char* base_name, const char* help);
  // Where both have a name, OpenNMT's meaning wins.
  OptionTable merged() const;
  bool only_opennmt_has(const std::string& name) const;

  std::vector<std::string> base_names;  // Before any was moved.
};

Dialect dialect_over(OptionTable base);

// Flags that are only refused or without effect, as "name" or "name=accepted value", each with the
// mark of its form that OptionTable::no_effect() takes.
void refuse_unless(OptionTable& table, std::initializer_list<std::string_view> flags,
                   const char* why);

// -config, -transforms and the options of transforms, which both commands take.
void add_config_option(OptionTable& table);
void add_transform_options(OptionTable& table);
// Whether the list asks for filtertoolong. Any other transform is refused.
bool filters_by_length(const Setting& transforms);

}  // namespace lockstep
