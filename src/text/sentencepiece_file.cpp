#include "sentencepiece_file.hpp"

#include <sentencepiece_processor.h>

#include "lockstep/base/error.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep::text {
namespace {

// The library has no accessor for three things that are needed here, and does not install its
// protobuf headers. These are their places in sentencepiece_model.proto.
constexpr uint64_t pieces_field = 1;
constexpr uint64_t piece_type_field = 3;
constexpr uint64_t user_defined_type = 4;
constexpr uint64_t trainer_field = 2;
constexpr uint64_t model_type_field = 3;
constexpr uint64_t unigram_type = 1;
constexpr uint64_t bpe_type = 2;
constexpr uint64_t normalizer_field = 3;
constexpr uint64_t charsmap_field = 2;

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// The bytes of each occurrence of a field, in a message that the library has found sound.
std::vector<std::string_view> values_of(std::string_view message, uint64_t field) {
  enum WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  std::vector<std::string_view> values;
  while (!message.empty()) {
    const uint64_t tag = take_varint(message);
    const uint64_t type = tag & 7;
    size_t length = 0;
    if (type == varint) {
      std::string_view rest = message;
      take_varint(rest);
      length = message.size() - rest.size();
    } else if (type == delimited) {
      length = take_varint(message);
    } else if (type == fixed32 || type == fixed64) {
      length = type == fixed32 ? 4 : 8;
    }
    const std::string_view value = message.substr(0, length);
    if (tag >> 3 == field) values.push_back(value);
    message.remove_prefix(value.size());
  }
  return values;
}

std::string_view value_of(std::string_view message, uint64_t field) {
  const std::vector<std::string_view> values = values_of(message, field);
  return values.empty() ? std::string_view() : values.back();
}

uint64_t number_of(std::string_view message, uint64_t field, uint64_t otherwise) {
  std::string_view value = value_of(message, field);
  return value.empty() ? otherwise : take_varint(value);
}

// The library gives most faults as a status, but throws some.
bool loads(sentencepiece::SentencePieceProcessor& library, const std::string& bytes) {
  try {
    return library.LoadFromSerializedProto(bytes).ok();
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

SentencePieceFile SentencePieceFile::parse(const std::string& bytes) {
  sentencepiece::SentencePieceProcessor library;
  // The library's own messages quote its source code, and mean nothing to a user.
  if (!loads(library, bytes)) {
    throw InputError("is damaged, or is not a SentencePiece model");
  }
  const std::string model = library.serialized_model_proto();
  const uint64_t type = number_of(value_of(model, trainer_field), model_type_field, unigram_type);
  if (type != unigram_type && type != bpe_type) {
    throw InputError("is a model of whole words or of characters, not BPE or Unigram");
  }
  SentencePieceFile file{
      .is_unigram = type == unigram_type,
      .unknown_id = library.unk_id(),
      .charsmap = std::string(value_of(value_of(model, normalizer_field), charsmap_field))};

  const std::vector<std::string_view> pieces = values_of(model, pieces_field);
  if (std::ssize(pieces) != library.GetPieceSize()) {
    throw InputError("is damaged: some of its pieces cannot be read");
  }
  for (const std::string_view message : pieces) {
    const auto id = static_cast<int>(file.pieces.size());
    Piece piece{library.IdToPiece(id), library.GetScore(id)};
    if (mended_utf8(piece.spelling) != piece.spelling) {
      throw InputError("is damaged: piece {} is not UTF-8", id);
    }
    if (library.IsControl(id)) piece.kind = Kind::control;
    if (number_of(message, piece_type_field, 0) == user_defined_type)
      piece.kind = Kind::user_defined;
    file.byte_fallback = file.byte_fallback || library.IsByte(id);
    file.pieces.push_back(std::move(piece));
  }
  for (const auto& [role, id] :
       {std::pair{"bos_token", library.bos_id()}, std::pair{"eos_token", library.eos_id()},
        std::pair{"unk_token", library.unk_id()}}) {
    if (id >= 0) file.special_tokens[role] = library.IdToPiece(id);
  }
  return file;
}

}  // namespace lockstep::text
