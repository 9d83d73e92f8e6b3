// Words of a command that is printed for the user to paste.
#pragma once

#include <string>

namespace lockstep {

// As it is if a shell would leave it so, and otherwise in single quotes.
std::string shell_word(const std::string& text);

}  // namespace lockstep
