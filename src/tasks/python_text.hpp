// Python's string operations, which define how questions are trimmed and answers are compared.
#pragma once

#include <string>
#include <string_view>

namespace lockstep::python_text {

bool is_space(char32_t letter);  // str.isspace
bool is_word(char32_t letter);   // \w

std::u32string lower(std::u32string_view text);
std::string lstrip(std::string_view text);

}  // namespace lockstep::python_text
