// A text as other programs save it.
#pragma once

#include <string>
#include <string_view>

namespace lockstep::testing {

// `encoding` is one of iconv's names.
std::string encoded(std::string_view utf8, const char* encoding);

std::string gzipped(std::string_view bytes);

}  // namespace lockstep::testing
