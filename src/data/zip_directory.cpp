#include "zip_directory.hpp"

#include "byte_reader.hpp"

namespace lockstep {
namespace {

// The records and their fields are those of PKWARE's APPNOTE.TXT.
constexpr std::string_view local_header = "PK\3\4";
constexpr std::string_view central_header = "PK\1\2";
constexpr std::string_view end_record = "PK\5\6";
constexpr std::string_view zip64_end_record = "PK\6\6";
constexpr std::string_view zip64_locator = "PK\6\7";
constexpr size_t zip64_locator_bytes = 20;
constexpr size_t longest_end_record = 22 + 0xFFFF;
constexpr uint64_t zip64_field_id = 1;
constexpr uint64_t is_in_zip64_field = 0xFFFFFFFF;

class ZipReader {
 public:
  ZipReader(std::string_view archive, std::string_view origin)
      : archive_(archive), origin_(origin) {}

  std::map<std::string, Range> members() const {
    const auto [count, start] = find_directory();
    ByteReader in(archive_, origin_, start);
    std::map<std::string, Range> found;
    for (uint64_t i = 0; i < count; ++i) found.insert(read_member(in));
    return found;
  }

 private:
  // The number of members, and where their list begins.
  std::pair<uint64_t, uint64_t> find_directory() const {
    const size_t tail = archive_.size() - std::min(archive_.size(), longest_end_record);
    const size_t in_tail = archive_.substr(tail).rfind(end_record);
    if (in_tail == std::string_view::npos) {
      throw InputError("{}: the file is truncated: its zip directory is missing; copy it again",
                       origin_);
    }
    const size_t end = tail + in_tail;
    const bool is_zip64 = end >= zip64_locator_bytes &&
                          archive_.substr(end - zip64_locator_bytes).starts_with(zip64_locator);
    if (!is_zip64) return {number_at(end + 10, 2), number_at(end + 16, 4)};
    const uint64_t record = number_at(end - zip64_locator_bytes + 8, 8);
    ByteReader in(archive_, origin_, record);
    expect(in, zip64_end_record);
    return {number_at(record + 32, 8), number_at(record + 48, 8)};
  }

  std::pair<std::string, Range> read_member(ByteReader& in) const {
    const uint64_t at = in.position();
    expect(in, central_header);
    in.take(42);
    const std::string_view name = in.take(number_at(at + 28, 2));
    const std::string_view extra = in.take(number_at(at + 30, 2));
    in.take(number_at(at + 32, 2));
    const bool is_encrypted = (number_at(at + 8, 2) & 1U) != 0;
    if (is_encrypted || number_at(at + 10, 2) != 0) {
      throw InputError(
          "{}: this is a compressed zip archive, and torch.save writes none; unpack it first",
          origin_);
    }
    uint64_t size = number_at(at + 24, 4);
    uint64_t packed_size = number_at(at + 20, 4);
    uint64_t header = number_at(at + 42, 4);
    ByteReader wide(zip64_field(extra), origin_);
    for (uint64_t* const number : {&size, &packed_size, &header}) {
      if (*number == is_in_zip64_field) *number = wide.number(8);
    }
    return {std::string(name), data_after(header, size)};
  }

  std::string_view zip64_field(std::string_view extra) const {
    for (ByteReader in(extra, origin_); in.position() + 4 <= extra.size();) {
      const uint64_t id = in.number(2);
      const std::string_view field = in.take(in.number(2));
      if (id == zip64_field_id) return field;
    }
    return "";
  }

  Range data_after(uint64_t header, uint64_t size) const {
    ByteReader in(archive_, origin_, header);
    expect(in, local_header);
    in.take(26 + number_at(header + 26, 2) + number_at(header + 28, 2));
    const auto begin = static_cast<int64_t>(in.position());
    return {begin, begin + std::ssize(in.take(size))};
  }

  uint64_t number_at(uint64_t position, size_t width) const {
    return ByteReader(archive_, origin_, position).number(width);
  }

  void expect(ByteReader& in, std::string_view signature) const {
    const uint64_t at = in.position();
    if (in.take(signature.size()) == signature) return;
    throw InputError("{}, byte {}: the file is damaged: a zip record is missing", origin_, at);
  }

  std::string_view archive_;
  std::string_view origin_;
};

}  // namespace

std::map<std::string, Range> read_zip_directory(std::string_view archive, std::string_view origin) {
  return ZipReader(archive, origin).members();
}

}  // namespace lockstep
