#include "spec.hpp"

#include <nlohmann/json.hpp>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep::text {

std::string read_stored_file(const fs::path& file) {
  std::string contents = read_file(file);
  if (contents.starts_with("version https://git-lfs")) {
    throw InputError("{}: this is a Git LFS pointer, not the file; run 'git lfs pull'",
                     file.string());
  }
  return contents;
}

nlohmann::json read_large_json(const fs::path& file) {
  try {
    return nlohmann::json::parse(read_standard_json(file));
  } catch (const nlohmann::json::exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    throw InputError("{}: not valid JSON: {}", file.string(),
                     cause.substr(0, cause.find("; last read")));
  }
}

struct Spec::Document {
  std::string file;
  nlohmann::json root;
  nlohmann::json null;
};

Spec::Spec(std::shared_ptr<const Document> document, const nlohmann::json& value, std::string place)
    : document_(std::move(document)), value_(&value), place_(std::move(place)) {}

Spec::Spec(std::string file, nlohmann::json root)
    : document_(std::make_shared<Document>(Document{std::move(file), std::move(root)})),
      value_(&document_->root) {}

Spec Spec::read(const fs::path& file) { return {file.string(), read_large_json(file)}; }

Spec Spec::empty() { return {"", nlohmann::json::object()}; }

Spec Spec::operator[](std::string_view key) const {
  expect(value_->is_object(), "an object");
  const auto member = value_->find(key);
  return {document_, member == value_->end() ? document_->null : *member,
          place_.empty() ? std::string(key) : fmt::format("{}.{}", place_, key)};
}

bool Spec::has(std::string_view key) const { return value_->contains(key); }

Spec Spec::at(size_t index) const {
  return {document_, index < size() ? (*value_)[index] : document_->null,
          fmt::format("{}[{}]", place_, index)};
}

size_t Spec::size() const {
  expect(is_list(), "a list");
  return value_->size();
}

int64_t Spec::member_count() const {
  expect(value_->is_object(), "an object");
  return std::ssize(*value_);
}

void Spec::for_each_member(
    const std::function<void(const std::string&, const Spec&)>& visit) const {
  expect(value_->is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
    visit(key, {document_, value, place_.empty() ? key : fmt::format("{}[\"{}\"]", place_, key)});
  }
}

bool Spec::is_null() const { return value_->is_null(); }
bool Spec::is_string() const { return value_->is_string(); }
bool Spec::is_list() const { return value_->is_array(); }
bool Spec::is_object() const { return value_->is_object(); }
bool Spec::is_binary() const { return value_->is_binary(); }

const std::string& Spec::string() const {
  expect(is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

std::string Spec::binary() const {
  expect(is_binary(), "bytes");
  return {value_->get_binary().begin(), value_->get_binary().end()};
}

double Spec::number() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

int32_t Spec::id() const {
  // Tokens are kept in a vector by id, so a wild id must not be believed.
  expect(value_->is_number_integer() && number() >= 0 && number() < 1e7,
         "a whole number from 0 to 9,999,999");
  return value_->get<int32_t>();
}

std::optional<bool> Spec::flag() const {
  if (is_null()) return std::nullopt;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::string Spec::where() const {
  return place_.empty() ? document_->file : fmt::format("{}, {}", document_->file, place_);
}

void Spec::fail(std::string_view cause) const { throw InputError("{}: {}", where(), cause); }

void Spec::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  if (is_null()) fail(fmt::format("expected {}, but found nothing", wanted));
  fail(fmt::format(
      "expected {}, but found {}", wanted,
      value_->is_structured() ? fmt::format("an {}", value_->type_name()) : value_->dump()));
}

void Spec::refuse(std::string_view name, const std::vector<std::string>& supported) const {
  fail(fmt::format("'{}' is not supported; these are: {}", name, join(supported)));
}

}  // namespace lockstep::text
