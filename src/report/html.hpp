// The pieces of a report page. Html is markup; any other string is text, and is escaped.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lockstep {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

// Safe both between tags and inside a quoted attribute.
std::string escaped(std::string_view text);

template <class Value>
auto as_markup(const Value& value) {
  if constexpr (std::is_same_v<Value, Html>) {
    return value.markup;
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else {
    return escaped(value);
  }
}

// The format is a literal, so users' text can reach a page only as an argument.
template <class... Values>
Html html(fmt::format_string<decltype(as_markup(std::declval<Values>()))...> format,
          const Values&... values) {
  return {fmt::format(format, as_markup(values)...)};
}

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// A whole page, which runs no script and loads nothing.
std::string page_of(std::string_view title, std::string_view subtitle, const Html& body);
// Nothing if `body` is empty.
Html section_of(std::string_view heading, const Html& body);
// Headline figures, side by side.
Html tiles_of(const NamedTexts& figures);
Html table_of(const NamedTexts& rows);

// To four or five digits: 0.9531, 3e-05, 1,204.
std::string shown_number(double value);
// 0.42 s, 12.5 s, 4:05
std::string shown_seconds(double seconds);
// JSON text without a string's quotes.
std::string shown_json(const std::string& json);
// Cut to `most` characters, with an ellipsis.
std::string shortened(std::string_view text, size_t most);

}  // namespace lockstep
