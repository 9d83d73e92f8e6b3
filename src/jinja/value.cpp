#include "value.hpp"

#include <algorithm>
#include <array>

#include "limits.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "operators.hpp"

namespace lockstep::jinja {

Value::Value(Undefined undefined) {
  constexpr size_t longest_cause = 1000;  // It may quote a key, and has no weight.
  Work::count_bytes(undefined.cause.size());
  if (undefined.cause.size() > longest_cause) {
    undefined.cause = fmt::format("{:.{}}...", undefined.cause, longest_cause);
    undefined.cause.shrink_to_fit();
  }
  data_ = std::make_shared<const Undefined>(std::move(undefined));
}

Value::Value(String string) {
  check_size(std::ssize(string.text));
  Work::count_bytes(string.text.size());
  weight_ += static_cast<int32_t>(string.text.size());
  data_ = std::make_shared<const String>(std::move(string));
}

Value::Value(Sequence sequence) {
  for (const Value& item : sequence.items) hold(item);
  data_ = std::make_shared<const Sequence>(std::move(sequence));
}

Value::Value(Dict dict) {
  for (const auto& [key, value] : dict.entries) {
    hold(key);
    hold(value);
  }
  data_ = std::make_shared<const Dict>(std::move(dict));
}

Value::Value(Function function) {
  if (function.self) hold(*function.self);
  data_ = std::make_shared<const Function>(std::move(function));
}

Value::Value(Loop loop) {
  hold(loop.items);
  data_ = std::make_shared<const Loop>(std::move(loop));
}

// With weight and depth bounded here, printing, comparing and destroying need no bounds of their
// own.
void Value::hold(const Value& part) {
  Work::count(1);
  weight_ += part.weight_;
  check_size(weight_);
  depth_ = std::max(depth_, part.depth_ + 1);
  if (depth_ > deepest_nesting) {
    throw InputError("values are nested more than {} deep", deepest_nesting);
  }
}

Value Value::from_json(const Json& json, int depth) {
  const Level level(depth, deepest_nesting, "values");
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) {
    throw InputError("the integer {} does not fit in 64 bits", json.dump());
  }
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    Values items;
    for (const Json& item : json) items.push_back(from_json(item, depth));
    return items;
  }
  if (!json.is_object()) return {};
  Dict dict;
  for (const auto& item : json.items()) {
    dict.entries.emplace_back(item.key(), from_json(item.value(), depth));
  }
  return dict;
}

std::optional<int64_t> Value::integer() const {
  if (const auto* flag = std::get_if<bool>(&data_)) return *flag ? 1 : 0;
  if (const auto* whole = std::get_if<int64_t>(&data_)) return *whole;
  return std::nullopt;
}

std::optional<double> Value::number() const {
  if (const auto* real = std::get_if<double>(&data_)) return *real;
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return std::nullopt;
}

Namespace* Value::names() const {
  const auto* held = std::get_if<Namespace*>(&data_);
  return held == nullptr ? nullptr : *held;
}

const std::string& Value::text() const {
  if (const auto* string = as<String>()) return string->text;
  fail_as_not("a string");
}

int64_t Value::index() const {
  if (const auto whole = integer()) return *whole;
  fail_as_not("an integer");
}

const Value& Value::defined() const {
  if (const auto* undefined = as<Undefined>()) throw InputError("{}", undefined->cause);
  return *this;
}

void Value::fail_as_not(std::string_view expected) const {
  throw InputError("expected {}, but found {}", expected, defined().type_name());
}

bool Value::truth() const {
  if (const auto real = number()) return *real != 0;
  if (const auto* string = as<String>()) return !string->text.empty();
  if (const auto* dict = as<Dict>()) return !dict->entries.empty();
  if (const auto* sequence = as<Sequence>()) {
    return sequence->kind == Sequence::generator || !sequence->items.empty();
  }
  return !is_none() && as<Undefined>() == nullptr;
}

int64_t Value::length() const {
  if (as<Undefined>() != nullptr) return 0;
  if (const auto* string = as<String>()) {
    Work::count_bytes(string->text.size());
    return std::ssize(python_text::letters_of(string->text));
  }
  if (const auto* dict = as<Dict>()) return std::ssize(dict->entries);
  const auto* sequence = as<Sequence>();
  if (sequence == nullptr || sequence->kind == Sequence::generator) {
    fail_as_not("something with a length");
  }
  return std::ssize(sequence->items);
}

Values Value::iterate() const {
  Values items;
  if (const auto* sequence = as<Sequence>()) {
    items.assign(sequence->items.begin() + static_cast<int64_t>(sequence->taken),
                 sequence->items.end());
    if (sequence->kind == Sequence::generator) sequence->taken = sequence->items.size();
  } else if (const auto* dict = as<Dict>()) {
    for (const auto& entry : dict->entries) items.push_back(entry.first);
  } else if (const auto* string = as<String>()) {
    check_size(std::ssize(string->text) * item_weight);
    for (const auto letter : python_text::letters_of(string->text)) items.emplace_back(letter);
  } else if (as<Undefined>() == nullptr) {
    fail_as_not("something to loop over");
  }
  Work::count(std::ssize(items));
  return items;
}

std::string_view Value::type_name() const {
  constexpr auto sequences = std::to_array<std::string_view>(
      {"a list", "a tuple", "a range", "a view of a dict", "a generator"});
  constexpr auto others = std::to_array<std::string_view>(
      {"None", "a bool", "an integer", "a float", "a namespace", "an undefined value", "a string",
       "a sequence", "a dict", "a function", "a loop"});
  static_assert(others.size() == std::variant_size_v<decltype(data_)>);
  const auto* sequence = as<Sequence>();
  return sequence != nullptr ? sequences.at(sequence->kind) : others.at(data_.index());
}

const Value* Dict::find(const Value& key) const {
  for (const auto& entry : entries) {
    if (equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

void Dict::set(const Value& key, const Value& value) {
  const auto found =
      std::ranges::find_if(entries, [&](const auto& entry) { return equal(entry.first, key); });
  if (found == entries.end()) {
    entries.emplace_back(key, value);
  } else {
    found->second = value;
  }
}

Values Dict::pairs() const {
  Values all;
  for (const auto& [key, value] : entries)
    all.emplace_back(Sequence{{key, value}, Sequence::tuple});
  return all;
}

}  // namespace lockstep::jinja
