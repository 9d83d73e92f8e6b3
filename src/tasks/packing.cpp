#include "packing.hpp"

#include <algorithm>
#include <cstring>

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

// One is added, so that no_label is small too.
template <class Narrow>
void pack_as(std::span<const int32_t> values, char* out) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto narrow = static_cast<Narrow>(static_cast<uint32_t>(values[i]) + 1);
    std::memcpy(out + (i * sizeof narrow), &narrow, sizeof narrow);
  }
}

template <class Narrow>
std::vector<int32_t> unpack_as(std::string_view bytes) {
  std::vector<int32_t> values(bytes.size() / sizeof(Narrow));
  for (size_t i = 0; i < values.size(); ++i) {
    Narrow narrow = 0;
    std::memcpy(&narrow, bytes.data() + (i * sizeof narrow), sizeof narrow);
    values[i] = static_cast<int32_t>(static_cast<uint32_t>(narrow) - 1);
  }
  return values;
}

// As in running text, which is most of what is ever large.
bool labels_are_next_tokens(const Example& example) {
  return !example.tokens.empty() && example.labels.size() == example.tokens.size() &&
         example.labels.back() == no_label &&
         std::equal(example.tokens.begin() + 1, example.tokens.end(), example.labels.begin());
}

}  // namespace

// Seven bits a byte, lowest first; the high bit says that more follow.
void Packer::number(int64_t value) {
  auto rest = static_cast<uint64_t>(value);
  for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
  bytes += static_cast<char>(rest);
}

void Packer::text(std::string_view value) {
  number(std::ssize(value));
  bytes += value;
}

void Packer::numbers(std::span<const int32_t> values) {
  uint32_t bits = 0;
  for (const int32_t value : values) bits |= static_cast<uint32_t>(value) + 1;
  const int width = 1 + (bits > UINT8_MAX ? 1 : 0) + (bits > UINT16_MAX ? 2 : 0);
  number(width);
  number(width * std::ssize(values));
  const size_t start = bytes.size();
  bytes.resize(start + (width * values.size()));
  if (width == 1) pack_as<uint8_t>(values, bytes.data() + start);
  if (width == 2) pack_as<uint16_t>(values, bytes.data() + start);
  if (width == 4) pack_as<uint32_t>(values, bytes.data() + start);
}

void Packer::example(const Example& value) {
  using Values = std::span<const int32_t>;
  const Values types = value.token_types;
  const bool labels_follow = labels_are_next_tokens(value);
  numbers(value.tokens);
  numbers(std::count(types.begin(), types.end(), 0) == std::ssize(types) ? Values() : types);
  number(labels_follow ? 1 : 0);
  if (!labels_follow) numbers(value.labels);
  numbers(value.target_tokens);
  number(value.targets);
  text(value.extra);
}

std::string_view Unpacker::take(uint64_t count) {
  if (count > rest_.size()) throw RunError("the token cache has changed while it was in use");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

int64_t Unpacker::number() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(1).front());
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return static_cast<int64_t>(value);
}

std::string Unpacker::text() { return std::string(take(number())); }

std::vector<int32_t> Unpacker::numbers() {
  const int64_t width = number();
  const std::string_view packed = take(number());
  if (width == 1) return unpack_as<uint8_t>(packed);
  return width == 2 ? unpack_as<uint16_t>(packed) : unpack_as<uint32_t>(packed);
}

Example Unpacker::example() {
  Example value;
  value.tokens = numbers();
  value.token_types = numbers();
  if (number() == 0) {
    value.labels = numbers();
  } else if (!value.tokens.empty()) {
    value.labels.assign(value.tokens.size(), no_label);
    std::copy(value.tokens.begin() + 1, value.tokens.end(), value.labels.begin());
  }
  value.target_tokens = numbers();
  value.targets = number();
  value.extra = text();
  return value;
}

}  // namespace lockstep
