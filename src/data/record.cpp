#include <vector>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/records.hpp"
#include "table_cells.hpp"

namespace lockstep {
namespace {

constexpr size_t most_fields_listed = 12;

std::string describe(const Json& value) {
  if (value.is_binary()) return "bytes";
  if (value.is_object()) return "an object";
  if (value.is_array()) return "a list";
  return value.is_string() ? "a string" : value.dump();
}

// "File Name" and "file-name" become "file_name".
std::string loose_name(std::string_view name) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::string loose = lower_case(name);
  for (size_t at = 0; (at = loose.find(no_break_space, at)) != loose.npos;) {
    loose.replace(at, no_break_space.size(), " ");
  }
  loose = std::string(trimmed_cell(loose));
  for (char& letter : loose) letter = letter == ' ' || letter == '-' ? '_' : letter;
  return loose;
}

const Json* find_loosely(const Record& row, std::string_view field) {
  const std::string wanted = loose_name(field);
  const Json::object_t::value_type* found = nullptr;
  for (const auto& cell : row.json().get_ref<const Json::object_t&>()) {
    if (cell.first.size() < wanted.size() || loose_name(cell.first) != wanted) continue;
    if (found != nullptr) {
      throw InputError(R"({}: the columns "{}" and "{}" could both be "{}"; rename one)",
                       row.place(), found->first, cell.first, field);
    }
    found = &cell;
  }
  return found == nullptr ? nullptr : &found->second;
}

}  // namespace

Record::Record(const Json& value, std::string place) : value_(&value), place_(std::move(place)) {
  if (!value.is_object()) {
    throw InputError("{}: expected an object with named fields, but found {}", place_,
                     describe(value));
  }
}

const Json* Record::find(std::string_view field) const {
  const auto found = value_->find(std::string(field));
  if (found == value_->end()) return is_of_table_ ? find_loosely(*this, field) : nullptr;
  return found->is_null() ? nullptr : &*found;
}

const Json& Record::get(std::string_view field) const {
  if (const Json* value = find(field)) return *value;
  std::vector<std::string> fields;
  for (const auto& item : value_->items()) {
    if (item.key() == field) throw InputError("{}: \"{}\" is null", place_, field);
    fields.push_back(fmt::format("\"{}\"", item.key()));
  }
  throw InputError("{}: no \"{}\" field; found {}", place_, field,
                   fields.empty() ? "no fields" : join(fields, most_fields_listed));
}

const std::string& Record::text(std::string_view field) const {
  const Json& value = get(field);
  if (!value.is_string()) fail_on_type(field, value, "a string");
  return value.get_ref<const std::string&>();
}

void Record::for_each(std::string_view field, const Visitor& visit) const {
  const Json& list = get(field);
  if (!list.is_array()) fail_on_type(field, list, "a list");
  const std::string_view joint = place_.ends_with(']') ? "." : ", ";
  for (size_t i = 0; i < list.size(); ++i) {
    visit(Record(list[i], fmt::format("{}{}{}[{}]", place_, joint, field, i)));
  }
}

void Record::fail_on_type(std::string_view field, const Json& found,
                          std::string_view expected) const {
  throw InputError("{}: \"{}\" should be {}, but is {}", place_, field, expected, describe(found));
}

}  // namespace lockstep
