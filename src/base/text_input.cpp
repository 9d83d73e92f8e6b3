#include "lockstep/base/text_input.hpp"

#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "text_decoder.hpp"

namespace lockstep {

TextInput::TextInput(const fs::path& path, TextRules rules) : TextInput(ByteInput(path), rules) {}

TextInput::TextInput(ByteInput bytes, TextRules rules)
    : bytes_(std::move(bytes)),
      rules_(rules),
      decoder_(std::make_unique<TextDecoder>(name(), rules, [this] { return place_of_end(); })) {}

TextInput::~TextInput() = default;

std::string_view TextInput::take_line() {
  for (size_t searched = 0;;) {
    const std::string_view text = peek(searched + 1);
    const size_t feed = text.find('\n', searched);
    if (std::min(feed, text.size()) > input_limits::line_bytes) {
      throw InputError("{}, line {}: the line is longer than the limit of {} MiB", name(), line(),
                       input_limits::line_bytes >> 20);
    }
    if (feed != text.npos) return take(feed + 1);
    if (text.size() == searched) return take(searched);
    searched = text.size();
  }
}

std::string TextInput::take_rest(size_t most_bytes) {
  while (peek().size() <= most_bytes && !has_ended_) read_more();
  if (peek().size() > most_bytes) {
    throw InputError("{}: it is larger than {} MiB, the limit for such a file", name(),
                     most_bytes >> 20);
  }
  place_.pass(peek());
  text_.erase(0, taken_);
  taken_ = unified_ = 0;
  return std::exchange(text_, {});
}

std::string_view TextInput::peek(size_t bytes) {
  while (text_.size() - taken_ < bytes && !has_ended_) read_more();
  return std::string_view(text_).substr(taken_);
}

std::string_view TextInput::take(size_t bytes) {
  const std::string_view text = std::string_view(text_).substr(taken_, bytes);
  taken_ += text.size();
  place_.pass(text);
  return text;
}

void TextInput::Place::pass(std::string_view text) {
  for (size_t feed = 0; (feed = text.find('\n')) != text.npos; text.remove_prefix(feed + 1)) {
    ++line;
    column = 1;
  }
  column += std::ssize(text);
}

void TextInput::read_more() {
  text_.erase(0, std::exchange(taken_, 0));
  unified_ = text_.size();
  const bool is_last = !bytes_.append_to(undecoded_);
  decoder_->decode(undecoded_, is_last, text_);
  unify_line_ends();
  has_ended_ = is_last;
}

void TextInput::unify_line_ends() {
  size_t kept = std::exchange(unified_, text_.size());
  if (rules_.keep_carriage_returns) return;
  if (!follows_carriage_return_ && text_.find('\r', kept) == text_.npos) return;
  for (const char letter : std::string_view(text_).substr(kept)) {
    if (letter != '\n' || !follows_carriage_return_) text_[kept++] = letter == '\r' ? '\n' : letter;
    follows_carriage_return_ = letter == '\r';
  }
  text_.resize(kept);
  unified_ = kept;
}

std::string TextInput::place_of_end() {
  unify_line_ends();
  Place end = place_;
  end.pass(peek());
  return fmt::format("line {}, column {}", end.line, end.column);
}

std::string read_text(const fs::path& path, size_t most_bytes) {
  return TextInput(path, {.keep_carriage_returns = true}).take_rest(most_bytes);
}

}  // namespace lockstep
