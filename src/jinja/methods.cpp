// The methods of strings, dicts, lists and `loop`.
#include <algorithm>
#include <utility>

#include "builtins.hpp"
#include "formatting.hpp"
#include "limits.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "operators.hpp"
#include "printing.hpp"

namespace lockstep::jinja {
namespace {

using Self = const Value&;
using Args = const Arguments&;

constexpr std::string_view other_string_methods =
    " casefold center encode expandtabs format_map index isalnum isalpha isascii isdecimal isdigit "
    "isidentifier islower isnumeric isprintable isspace istitle isupper ljust maketrans partition "
    "rindex rjust rpartition swapcase translate zfill ";

template <auto Change>
Value changed(Self self, Args arguments) {
  arguments.bind({});
  return String{Change(self.text()), self.as<String>()->markup};
}

template <auto Strip>
Value stripped(Self self, Args arguments) {
  const Value letters = arguments.bind({"chars"})[0];
  if (!letters.is_none()) Work::count(self.weight() * letters.weight() / 1024);
  return String{letters.is_none() ? Strip(self.text(), {}) : Strip(self.text(), letters.text()),
                self.as<String>()->markup};
}

template <bool AtStart>
bool has_affix(const std::string& text, const Value& affix) {
  return AtStart ? text.starts_with(affix.text()) : text.ends_with(affix.text());
}

template <bool AtStart>
Value has_any_affix(Self self, Args arguments) {
  const Value given = arguments.bind({"affix"}, 1)[0];
  const auto* several = given.as<Sequence>();
  if (several == nullptr || several->kind != Sequence::tuple) {
    return has_affix<AtStart>(self.text(), given);
  }
  return std::ranges::any_of(several->items,
                             [&](Self affix) { return has_affix<AtStart>(self.text(), affix); });
}

template <bool AtStart>
Value without_affix(Self self, Args arguments) {
  const Value affix = arguments.bind({"affix"}, 1)[0];
  if (!has_affix<AtStart>(self.text(), affix)) return self;
  const size_t size = affix.text().size();
  return self.text().substr(AtStart ? size : 0, self.text().size() - size);
}

size_t count_limit(const Value& given) {
  return given.is_none() || given.index() < 0 ? SIZE_MAX : static_cast<size_t>(given.index());
}

Values split_at(std::string_view text, std::string_view separator, size_t most) {
  if (separator.empty()) throw InputError("the separator is empty");
  Work::count_search(text, separator);
  Values parts;
  for (size_t at = 0; parts.size() < most && (at = text.find(separator)) != text.npos;) {
    check_size(std::ssize(parts) * Value::item_weight);
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

Values split_at_spaces(std::string_view text, size_t most) {
  Values parts;
  std::string word;
  for (const std::string_view letter : python_text::letters_of(text)) {
    const bool is_rest = parts.size() == most && !word.empty();
    if (is_rest || !python_text::is_space(python_text::first_code(letter))) {
      word += letter;
    } else if (!word.empty()) {
      check_size(std::ssize(parts) * Value::item_weight);
      parts.emplace_back(std::exchange(word, {}));
    }
  }
  if (!word.empty()) parts.emplace_back(word);
  return parts;
}

Value split(Self self, Args arguments) {
  const Values given = arguments.bind({"sep", "maxsplit"});
  const size_t most = count_limit(given[1]);
  return given[0].is_none() ? split_at_spaces(self.text(), most)
                            : split_at(self.text(), given[0].text(), most);
}

Value backwards(const Value& text) {
  return text.is_none() ? text : apply_filter("reverse", text.text(), {});
}

Value split_from_right(Self self, Args arguments) {
  const Values given = arguments.bind({"sep", "maxsplit"});
  Values parts = split(backwards(self), {{backwards(given[0]), given[1]}}).iterate();
  std::ranges::reverse(parts);
  std::ranges::transform(parts, parts.begin(), backwards);
  return parts;
}

Value replace(Self self, Args arguments) {
  const Values given = arguments.bind({"old", "new", "count"}, 2);
  if (given[0].text().empty()) throw InputError("replacing the empty string is not supported");
  return joined(split_at(self.text(), given[0].text(), count_limit(given[2])), given[1].text());
}

template <bool First>
Value position(Self self, Args arguments) {
  const Value wanted = arguments.bind({"sub"}, 1)[0];
  Work::count_search(self.text(), wanted.text());
  const size_t at = First ? self.text().find(wanted.text()) : self.text().rfind(wanted.text());
  return at == std::string::npos ? int64_t{-1} : Value(self.text().substr(0, at)).length();
}

Value count_substrings(Self self, Args arguments) {
  return std::ssize(split_at(self.text(), arguments.bind({"sub"}, 1)[0].text(), SIZE_MAX)) - 1;
}

Value join_strings(Self self, Args arguments) {
  const Values items = arguments.bind({"iterable"}, 1)[0].iterate();
  for (const Value& item : items) item.text();
  return joined(items, self.text());
}

Value lines(Self self, Args arguments) {
  arguments.bind({});
  const auto all = python_text::split_lines(self.text());
  check_size(std::ssize(all) * Value::item_weight);
  return Values(all.begin(), all.end());
}

Value format(Self self, Args arguments) { return format_with_braces(self.text(), arguments); }

Value get(Self self, Args arguments) {
  const Values given = arguments.bind({"key", "default"}, 1);
  const Value* found = self.as<Dict>()->find(given[0]);
  return found != nullptr ? *found : given[1];
}

Value view(Values items, Args arguments) {
  arguments.bind({});
  return Sequence{std::move(items), Sequence::view};
}

Value dict_items(Self self, Args arguments) { return view(self.as<Dict>()->pairs(), arguments); }
Value dict_keys(Self self, Args arguments) { return view(self.iterate(), arguments); }

Value dict_values(Self self, Args arguments) {
  Values values;
  for (const auto& entry : self.as<Dict>()->entries) values.push_back(entry.second);
  return view(std::move(values), arguments);
}

Value copy(Self self, Args arguments) {
  arguments.bind({});
  return self;
}

Value count_items(Self self, Args arguments) {
  const Value wanted = arguments.bind({"value"}, 1)[0];
  return int64_t{
      std::ranges::count_if(self.iterate(), [&](Self item) { return equal(item, wanted); })};
}

Value index_of_item(Self self, Args arguments) {
  const Value wanted = arguments.bind({"value"}, 1)[0];
  const Values items = self.iterate();
  const auto found = std::ranges::find_if(items, [&](Self item) { return equal(item, wanted); });
  if (found == items.end()) throw InputError("{} is not in the list", repr(wanted));
  return int64_t{found - items.begin()};
}

Value cycle(Self self, Args arguments) {
  if (arguments.positional.empty()) throw InputError("there is nothing to cycle through");
  return arguments.positional[self.as<Loop>()->index % std::ssize(arguments.positional)];
}

std::string lower(std::string_view text) { return python_text::lower(text); }

struct Methods {
  Builtins supported;
  std::string_view others;    // With a space on each side.
  std::string_view changing;  // The sandbox hides these.
};

const Methods& methods_of(const Value& self) {
  static const Methods of_string{{{"capitalize", changed<python_text::capitalize>},
                                  {"count", count_substrings},
                                  {"endswith", has_any_affix<false>},
                                  {"find", position<true>},
                                  {"format", format},
                                  {"join", join_strings},
                                  {"lower", changed<lower>},
                                  {"lstrip", stripped<python_text::lstrip>},
                                  {"removeprefix", without_affix<true>},
                                  {"removesuffix", without_affix<false>},
                                  {"replace", replace},
                                  {"rfind", position<false>},
                                  {"rsplit", split_from_right},
                                  {"rstrip", stripped<python_text::rstrip>},
                                  {"split", split},
                                  {"splitlines", lines},
                                  {"startswith", has_any_affix<true>},
                                  {"strip", stripped<python_text::strip>},
                                  {"title", changed<python_text::title>},
                                  {"upper", changed<python_text::upper>}},
                                 other_string_methods};
  static const Methods of_dict{{{"copy", copy},
                                {"get", get},
                                {"items", dict_items},
                                {"keys", dict_keys},
                                {"values", dict_values}},
                               " fromkeys ",
                               " clear pop popitem setdefault update "};
  static const Methods of_list{{{"copy", copy}, {"count", count_items}, {"index", index_of_item}},
                               "",
                               " append clear extend insert pop remove reverse sort "};
  static const Methods of_loop{{{"cycle", cycle}}, " changed "};
  static const Methods of_others;
  if (self.as<String>() != nullptr) return of_string;
  if (self.as<Dict>() != nullptr) return of_dict;
  if (self.as<Loop>() != nullptr) return of_loop;
  const auto* sequence = self.as<Sequence>();
  return sequence != nullptr && sequence->kind <= Sequence::range ? of_list : of_others;
}

}  // namespace

std::optional<Value> find_method(const Value& self, std::string_view name) {
  const Methods& methods = methods_of(self);
  const std::string word = " " + std::string(name) + " ";
  if (methods.supported.contains(name) || methods.others.find(word) != std::string_view::npos) {
    return Function{std::string(name), self};
  }
  if (methods.changing.find(word) == std::string_view::npos) return std::nullopt;
  return Undefined{fmt::format("the method \"{}\" would change {}, which a template may not do",
                               name, self.type_name())};
}

Value call_method(const Value& self, std::string_view name, const Arguments& arguments) {
  const Builtins& methods = methods_of(self).supported;
  const auto found = methods.find(name);
  if (found == methods.end()) throw InputError("the method \"{}\" is not supported", name);
  return found->second(self, arguments);
}

}  // namespace lockstep::jinja
