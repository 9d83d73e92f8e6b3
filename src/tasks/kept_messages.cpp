#include "kept_messages.hpp"

#include <cstdlib>
#include <new>

#include "lockstep/base/remarks.hpp"
#include "text_lines.hpp"

namespace lockstep {
namespace {

// No path holds a zero byte.
std::string mark_of_file(size_t index) { return fmt::format("{0}{1}{0}", '\0', index); }

// Only where `old` stands as a word of its own.
void replace_words(std::string& text, const std::string& old, const std::string& fresh) {
  constexpr std::string_view borders = " ,:;()\n";
  const auto is_border = [&](size_t at) {
    return at >= text.size() || borders.find(text[at]) != std::string_view::npos;
  };
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at)) {
    const bool stands_alone = (at == 0 || is_border(at - 1)) && is_border(at + old.size());
    if (stands_alone) text.replace(at, old.size(), fresh);
    at += stands_alone ? fresh.size() : 1;
  }
}

std::string with_marks(std::string text, std::span<const std::string> files) {
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) replace_words(text, files[i], mark_of_file(i));
  }
  return text;
}

std::string with_names(std::string text, std::span<const std::string> files) {
  for (size_t i = 0; i < files.size(); ++i) replace_words(text, mark_of_file(i), files[i]);
  return text;
}

}  // namespace

MessageKeeper::MessageKeeper() : stream_(open_memstream(&text_, &size_)), log_(stream_, false) {
  if (stream_ == nullptr) throw std::bad_alloc();
}

MessageKeeper::~MessageKeeper() {
  std::fclose(stream_);
  std::free(text_);
}

KeptMessages MessageKeeper::messages(std::span<const std::string> files) const {
  KeptMessages kept{with_marks(size_ == 0 ? "" : std::string(text_, size_), files)};
  for (const std::string& text : all_remarks()) {
    const std::string marked = with_marks(text, files);
    if (marked != text) kept.remarked += marked + '\n';
  }
  return kept;
}

void KeptMessages::repeat(std::span<const std::string> files, Log& log) const {
  const std::string remarks = with_names(remarked, files);
  for (const std::string_view line : all_lines(remarks)) remark(std::string(line));
  const std::string lines = with_names(logged, files);
  for (const std::string_view line : all_lines(lines)) log.line(line);
}

}  // namespace lockstep
