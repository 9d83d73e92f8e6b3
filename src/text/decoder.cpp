#include "decoder.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "lockstep/base/error.hpp"
#include "metaspace.hpp"
#include "normalizer.hpp"
#include "stages.hpp"
#include "unicode.hpp"

namespace lockstep::text {
namespace {

using Pieces = std::vector<std::string>;

void replace_all(std::string& text, std::string_view old, std::string_view fresh) {
  if (old.empty()) return;
  std::string replaced;
  size_t copied = 0;
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, copied)) {
    replaced.append(text, copied, at - copied).append(fresh);
    copied = at + old.size();
  }
  if (copied > 0) text = replaced.append(text, copied);
}

void fuse(Pieces& pieces) { pieces = {fmt::to_string(fmt::join(pieces, ""))}; }

void join_with_spaces(Pieces& pieces) { pieces = {fmt::to_string(fmt::join(pieces, " "))}; }

// An added token may hold characters that stand for no byte. It then stands for itself.
std::string bytes_of(const std::string& piece) {
  std::string bytes;
  for (const char32_t symbol : decode_utf8(piece)) {
    const std::optional<uint8_t> byte = byte_of_symbol(symbol);
    if (!byte) return piece;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

void byte_level(Pieces& pieces) {
  std::string bytes;
  for (const std::string& piece : pieces) bytes += bytes_of(piece);
  pieces = {mended_utf8(bytes)};
}

// The byte of a token such as <0xE2>.
std::optional<uint8_t> fallback_byte(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  const bool is_hex = std::from_chars(&piece[3], &piece[5], byte, 16).ptr == &piece[5];
  return is_hex ? std::optional(byte) : std::nullopt;
}

// As in the library, one bad byte spoils its whole run: each byte of it becomes U+FFFD.
void byte_fallback(Pieces& pieces) {
  Pieces decoded;
  std::string run;
  const auto end_run = [&] {
    if (mended_utf8(run) != run) {
      decoded.insert(decoded.end(), run.size(), std::string(replacement_character));
    } else if (!run.empty()) {
      decoded.push_back(run);
    }
    run.clear();
  };
  for (std::string& piece : pieces) {
    if (const auto byte = fallback_byte(piece)) {
      run += static_cast<char>(*byte);
    } else {
      end_run();
      decoded.push_back(std::move(piece));
    }
  }
  end_run();
  pieces = std::move(decoded);
}

Decoder make_metaspace(const Spec& spec, const Overrides& overrides) {
  const Metaspace metaspace = read_metaspace(spec, overrides);
  return [marker = encode_utf8({&metaspace.marker, 1}),
          prepended = metaspace.prepend != Metaspace::Prepend::never](Pieces& pieces) {
    for (size_t i = 0; i < pieces.size(); ++i) {
      replace_all(pieces[i], marker, i == 0 && prepended ? "" : " ");
    }
  };
}

Decoder make_word_piece(const Spec& spec, const Overrides& /*overrides*/) {
  return [prefix = spec["prefix"].string(),
          clean_up = spec["cleanup"].flag().value_or(true)](Pieces& pieces) {
    for (size_t i = 0; i < pieces.size(); ++i) {
      std::string& piece = pieces[i];
      if (i > 0 && piece.starts_with(prefix)) {
        piece.erase(0, prefix.size());
      } else if (i > 0) {
        piece.insert(0, " ");
      }
      if (!clean_up) continue;
      clean_up_spaces(piece);
      replace_all(piece, " do not", " don't");
    }
  };
}

Decoder make_end_of_word(const Spec& spec, const Overrides& /*overrides*/) {
  return [suffix = spec["suffix"].string()](Pieces& pieces) {
    for (std::string& piece : pieces)
      replace_all(piece, suffix, &piece == &pieces.back() ? "" : " ");
  };
}

// The normalizer of the same name takes the same settings and does the same work.
Decoder make_replace(const Spec& spec, const Overrides& overrides) {
  return [replace = make_normalizer(spec, overrides)](Pieces& pieces) {
    for (std::string& piece : pieces) piece = normalized(piece, replace);
  };
}

Decoder make_strip(const Spec& spec, const Overrides& /*overrides*/) {
  return [content = spec["content"].string(), leading = spec["start"].id(),
          trailing = spec["stop"].id()](Pieces& pieces) {
    for (std::string& piece : pieces) {
      if (content.empty()) return;
      std::string_view rest = piece;
      for (int32_t n = 0; n < leading && rest.starts_with(content); ++n) {
        rest.remove_prefix(content.size());
      }
      for (int32_t n = 0; n < trailing && rest.ends_with(content); ++n) {
        rest.remove_suffix(content.size());
      }
      piece = std::string(rest);
    }
  };
}

size_t total_size(const Pieces& pieces) {
  size_t size = pieces.size();
  for (const std::string& piece : pieces) size += piece.size();
  return size;
}

Decoder read_decoder(const Spec& spec, const Overrides& overrides);

Decoder make_sequence(const Spec& spec, const Overrides& overrides) {
  const std::vector<Spec> list = stages_in(spec, "decoders");
  std::vector<Decoder> steps(list.size());
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = read_decoder(list.at(i), overrides);
  return [steps = std::move(steps)](Pieces& pieces) {
    const size_t before = total_size(pieces);
    for (const Decoder& step : steps) {
      step(pieces);
      check_growth(before, total_size(pieces));
    }
  };
}

template <void (*step)(Pieces&)>
Decoder make_plain(const Spec& /*spec*/, const Overrides& /*overrides*/) {
  return step;
}

using Maker = Decoder (*)(const Spec&, const Overrides&);

constexpr auto makers = std::to_array<std::pair<std::string_view, Maker>>({
    {"BPEDecoder", make_end_of_word},
    {"ByteFallback", make_plain<byte_fallback>},
    {"ByteLevel", make_plain<byte_level>},
    {"Fuse", make_plain<fuse>},
    {"Metaspace", make_metaspace},
    {"Replace", make_replace},
    {"Sequence", make_sequence},
    {"Strip", make_strip},
    {"WordPiece", make_word_piece},
});

Decoder read_decoder(const Spec& spec, const Overrides& overrides) {
  return spec.choose(spec["type"].string(), makers)(spec, overrides);
}

}  // namespace

Decoder make_decoder(const Spec& spec, const Overrides& overrides) {
  if (spec.is_null()) return join_with_spaces;
  try {
    return read_decoder(spec, overrides);
  } catch (const InputError& error) {
    return [cause = std::string(error.what())](Pieces&) { throw InputError("{}", cause); };
  }
}

void clean_up_spaces(std::string& text) {
  for (const std::string_view spaced :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    replace_all(text, spaced, spaced.substr(1, spaced.find_last_not_of(' ')));
  }
}

}  // namespace lockstep::text
