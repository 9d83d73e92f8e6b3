// The names of train's flags, for a command that writes train's words itself.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

class OptionTable;

// An option may be given by any of its names.
class TrainFlagNames {
 public:
  using Words = std::vector<std::string>;

  // Those of the dialect that `arguments` are written in.
  explicit TrainFlagNames(const Words& arguments);

  // The first name of the option that has this name, alias or common name. No abbreviation does.
  std::optional<std::string> option_named(const std::string& name) const;
  // An alias stays as it is, since OpenNMT's version shows in the names that are used.
  std::string flag_for(const std::string& name) const;
  // For a name that is none: "did you mean ...?", or nothing.
  std::string hint_on(const std::string& name) const;
  // The options whose values are never shown.
  Words secrets() const;

  // `arguments` without these options and their values, however they are spelled there.
  Words without(const Words& arguments, const Words& options) const;

 private:
  std::string option_of_flag(const std::string& word) const;

  std::shared_ptr<const OptionTable> table_;  // Its options are never applied.
};

}  // namespace lockstep
