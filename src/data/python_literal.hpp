// What pandas writes into a table's cell for a list or a dictionary.
#pragma once

#include <string>
#include <string_view>

namespace lockstep {

// {'text': array(['a'], dtype=object)} becomes {"text": ["a"]}. JSON stays as it is, and what is
// neither gives text that is not JSON.
std::string python_literal_as_json(std::string_view literal);

}  // namespace lockstep
