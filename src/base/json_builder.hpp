// Builds a value from the parser's events. The library's own builder has no limit on depth, and
// takes quadratic time over the members of an ordered object.
#pragma once

#include <unordered_map>
#include <vector>

#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep {

class JsonBuilder {
 public:
  // After a parse that succeeded.
  Json take_value() { return std::move(values_.back()); }
  // After one that failed.
  bool is_too_deep() const { return starts_.size() > input_limits::json_depth; }
  size_t fault_offset() const { return fault_offset_; }
  const std::string& fault() const { return fault_; }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& /*value*/) { return false; }
  bool start_array(size_t /*size*/) { return open(); }
  bool start_object(size_t /*size*/) { return open(); }

  bool key(const std::string& name) {
    keys_.push_back(name);
    return true;
  }

  bool end_array() {
    const auto first = values_.begin() + static_cast<ptrdiff_t>(starts_.back());
    return close(Json::array_t(std::move_iterator(first), std::move_iterator(values_.end())));
  }

  // Of two members with one name, the last value wins, as in Python.
  bool end_object() {
    constexpr size_t most_searched = 32;
    const size_t count = values_.size() - starts_.back();
    Json object = Json::object();
    auto& members = object.get_ref<Json::object_t&>();
    members.reserve(count);
    std::unordered_map<std::string_view, Json*> by_name;
    for (size_t left = count; left > 0; --left) {
      const std::string& name = keys_[keys_.size() - left];
      Json& value = values_[values_.size() - left];
      if (count <= most_searched) {
        members[name] = std::move(value);
        continue;
      }
      Json*& member = by_name[name];
      if (member == nullptr) member = &members.emplace_back(name, nullptr).second;
      *member = std::move(value);
    }
    keys_.resize(keys_.size() - count);
    return close(std::move(object));
  }

  // Keeps the library's message without its prefix, and without the text: that may be a token.
  bool parse_error(size_t bytes_read, const std::string& /*token*/, const Json::exception& error) {
    fault_offset_ = bytes_read - 1;
    fault_ = error.what();
    const size_t dash = fault_.find(" - ");
    fault_.erase(0, dash != std::string::npos ? dash + 3 : fault_.find("] ") + 2);
    fault_.resize(std::min(fault_.size(), fault_.find("; last read")));
    return false;
  }

 private:
  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    starts_.push_back(values_.size());
    return !is_too_deep();
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  std::vector<Json> values_;  // Of all the containers that are open.
  std::vector<std::string> keys_;
  std::vector<size_t> starts_;  // Where in values_ each open container begins.
  size_t fault_offset_ = 0;
  std::string fault_;
};

}  // namespace lockstep
