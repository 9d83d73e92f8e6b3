// What a reader decided about a file, which the user should hear: "line 1 is skipped as a title".
//
// Readers have no Log, and some run before there is one. Their remarks wait here, and the first
// Log of the process that speaks prints them before its own next line.
#pragma once

#include <string>
#include <vector>

namespace lockstep {

// Any thread may call it. A text that was already given is dropped, as files are read many times.
void remark(const std::string& text);

std::vector<std::string> take_remarks();
// Those that have been taken too.
std::vector<std::string> all_remarks();

}  // namespace lockstep
