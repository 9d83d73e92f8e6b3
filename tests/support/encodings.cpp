#include "support/encodings.hpp"

#include <iconv.h>
#include <zlib.h>

#include <cstdint>
#include <stdexcept>

namespace lockstep::testing {

std::string encoded(std::string_view utf8, const char* encoding) {
  std::string bytes(4 * (utf8.size() + 1), '\0');
  char* from = const_cast<char*>(utf8.data());
  char* to = bytes.data();
  size_t left = utf8.size();
  size_t room = bytes.size();
  iconv_t converter = iconv_open(encoding, "UTF-8");
  const size_t outcome = iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  if (outcome == SIZE_MAX) throw std::runtime_error(std::string("cannot encode as ") + encoding);
  bytes.resize(bytes.size() - room);
  return bytes;
}

std::string gzipped(std::string_view bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace lockstep::testing
