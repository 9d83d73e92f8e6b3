// Words that a user typed: comparing them, and quoting them back without giving a token away.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Changes ASCII letters only.
std::string lower_case(std::string_view text);

// Text from the user as a message may quote it. A slip of the keys can put an access token
// anywhere, so this stops short of whatever may be one.
std::string without_tokens(std::string_view text);

// The same for a name that is not known, which may have its value stuck to it.
std::string name_without_value(std::string_view name);

// "; did you mean PREFIXword?", or nothing if no candidate is close.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view prefix = "");

}  // namespace lockstep
