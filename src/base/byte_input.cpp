#include "lockstep/base/byte_input.hpp"

#include <unistd.h>
#include <zlib.h>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/user_words.hpp"

namespace lockstep {
namespace {

constexpr size_t bytes_at_a_time = size_t{64} << 10;
constexpr std::string_view gzip_start = "\x1F\x8B";

ByteInput::Source source_of_file(const fs::path& path) {
  return [file = std::make_shared<File>(File::open(path))](std::span<char> into) {
    while (true) {
      const ssize_t got = read(file->descriptor(), into.data(), into.size());
      if (got >= 0) return static_cast<size_t>(got);
      if (errno == EINTR) continue;
      throw InputError("{}: cannot read: {}", file->path().string(), system_message());
    }
  };
}

}  // namespace

// Not zlib's gzread, which ignores whatever follows a member if it is not another one.
class ByteInput::Inflater {
 public:
  explicit Inflater(std::string start) : packed_(std::move(start)) {
    constexpr int gzip_only = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, gzip_only) != Z_OK) throw std::bad_alloc();
    offer_packed();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool append_to(std::string& bytes, ByteInput& input) {
    const size_t before = bytes.size();
    bytes.resize(before + bytes_at_a_time);
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data() + before);
    stream_.avail_out = bytes_at_a_time;
    while (stream_.avail_out == bytes_at_a_time && has_packed(input)) unpack(input.name());
    bytes.resize(bytes.size() - stream_.avail_out);
    unpacked_bytes_ += static_cast<int64_t>(bytes.size() - before);
    if (unpacked_bytes_ > input_limits::gzip_bytes_at_any_ratio &&
        unpacked_bytes_ > input_limits::gzip_ratio * (packed_bytes_ - stream_.avail_in)) {
      throw InputError(
          "{}: it unpacks to more than {} times its size; if that is right, unpack it with gunzip",
          input.name(), input_limits::gzip_ratio);
    }
    return bytes.size() > before;
  }

 private:
  void offer_packed() {
    stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_in = packed_.size();
    packed_bytes_ += std::ssize(packed_);
  }

  bool has_packed(ByteInput& input) {
    if (stream_.avail_in > 0) return true;
    packed_.clear();
    const bool has_more = input.append_raw(packed_);
    offer_packed();
    if (has_more || is_between_members_) return has_more;
    throw InputError("{}: the gzip file is truncated; download or copy it again", input.name());
  }

  // Files joined with cat are members in a row, and tapes pad them with zeros.
  void unpack(const std::string& name) {
    if (is_between_members_ && *stream_.next_in == 0) {
      ++stream_.next_in;
      --stream_.avail_in;
      return;
    }
    const int outcome = inflate(&stream_, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END) {
      throw InputError("{}: the gzip file is damaged: {}", name,
                       stream_.msg != nullptr ? stream_.msg : zError(outcome));
    }
    is_between_members_ = outcome == Z_STREAM_END;
    if (is_between_members_) inflateReset(&stream_);
  }

  std::string packed_;
  z_stream stream_{};
  int64_t packed_bytes_ = 0;
  int64_t unpacked_bytes_ = 0;
  bool is_between_members_ = false;
};

ByteInput::ByteInput(const fs::path& path) : ByteInput(path.string(), source_of_file(path)) {}

ByteInput::ByteInput(std::string name, Source source)
    : name_(std::move(name)), source_(std::move(source)) {}

ByteInput ByteInput::of_memory(std::string name, std::string_view bytes) {
  return {std::move(name), [bytes](std::span<char> into) mutable {
            const size_t count = bytes.copy(into.data(), into.size());
            bytes.remove_prefix(count);
            return count;
          }};
}

ByteInput::ByteInput(ByteInput&& other) noexcept = default;
ByteInput::~ByteInput() = default;

bool ByteInput::append_to(std::string& bytes) {
  if (!has_begun_) {
    has_begun_ = true;
    std::string start;
    if (append_raw(start) && start == gzip_start.substr(0, 1)) append_raw(start);
    if (!start.starts_with(gzip_start)) {
      bytes += start;
      return !start.empty();
    }
    inflater_ = std::make_unique<Inflater>(std::move(start));
  }
  return inflater_ ? inflater_->append_to(bytes, *this) : append_raw(bytes);
}

bool ByteInput::append_raw(std::string& bytes) {
  if (has_ended_) return false;
  const size_t before = bytes.size();
  bytes.resize(before + bytes_at_a_time);
  bytes.resize(before + source_(std::span(bytes).subspan(before)));
  heartbeat();
  has_ended_ = bytes.size() == before;
  return !has_ended_;
}

std::string format_extension(const fs::path& path) {
  const std::string last = lower_case(path.extension().string());
  return last == ".gz" ? lower_case(path.stem().extension().string()) : last;
}

}  // namespace lockstep
