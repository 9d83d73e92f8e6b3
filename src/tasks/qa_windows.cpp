#include "qa_windows.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

void check_limits(const Encoding& window, const QaRow& row, const Tokenizer& tokenizer,
                  const ModelLimits& limits) {
  if (const int32_t id = std::ranges::max(window.ids); id >= limits.vocabulary) {
    throw InputError(
        "{}: the token \"{}\" has id {}, but the model's vocabulary has {}; is this the model's "
        "own tokenizer?",
        name_of(row), tokenizer.token(id), id, counted(limits.vocabulary, "token"));
  }
  const int32_t type = std::ranges::max(window.type_ids);
  if (limits.token_types > 0 && type >= limits.token_types) {
    throw InputError(
        "{}: the tokenizer gives token type {}, but the model has {}; is this the model's own "
        "tokenizer?",
        name_of(row), type, counted(limits.token_types, "token type"));
  }
}

// The last token that starts at or before the answer, and the first that ends at or after its end.
void place_answer(const Answer& answer, int64_t context_tokens, Window& window) {
  const Encoding& tokens = window.tokens;
  const int64_t end = answer.start + std::ssize(decode_utf8(answer.text));
  const int64_t lowest = std::ranges::find(tokens.sequence_ids, 1) - tokens.sequence_ids.begin();
  const int64_t highest = lowest + context_tokens - 1;
  if (tokens.offsets[lowest].begin > answer.start || tokens.offsets[highest].end < end) return;
  int64_t first = lowest;
  while (first < highest && tokens.offsets[first + 1].begin <= answer.start) ++first;
  int64_t last = highest;
  while (last > lowest && tokens.offsets[last - 1].end >= end) --last;
  window.answer_first = static_cast<int32_t>(first);
  window.answer_last = static_cast<int32_t>(last);
  window.holds_answer = true;
}

int32_t cls_position(const Encoding& tokens, const Tokenizer& tokenizer) {
  const auto found = std::ranges::find(tokens.ids, tokenizer.cls_id().value_or(-1));
  return found == tokens.ids.end() ? 0 : static_cast<int32_t>(found - tokens.ids.begin());
}

}  // namespace

std::string name_of(const QaRow& row) { return fmt::format("{} (id {})", row.place, row.id); }

std::vector<Window> cut_into_windows(const QaRow& row, const Encoding& context, WindowShape shape,
                                     const Tokenizer& tokenizer, const ModelLimits& limits) {
  const Encoding question = tokenizer.encode(python_text::lstrip(row.question));
  if (context.size() == 0) throw InputError("{}: the context is empty", name_of(row));
  const int64_t room = shape.length - question.size() - tokenizer.specials_in_pair();
  if (context.size() > room && room <= shape.overlap) {
    throw InputError(
        "{}: in a window of {}, the question's {} leave room for {} of the context's {}, which is "
        "not more than --doc_stride {}; {}",
        name_of(row), counted(shape.length, "token"), question.size(), std::max<int64_t>(room, 0),
        context.size(), shape.overlap,
        room > 0 ? fmt::format("lower --doc_stride below {} or raise --max_seq_length", room)
                 : "shorten the question or raise --max_seq_length");
  }
  std::vector<Window> windows;
  for (int64_t begin = 0, end = 0; end < context.size(); begin = end - shape.overlap) {
    end = std::min(context.size(), begin + room);
    Window window{tokenizer.with_specials(question, context.slice(begin, end))};
    check_limits(window.tokens, row, tokenizer, limits);
    window.answer_first = window.answer_last = cls_position(window.tokens, tokenizer);
    if (!row.answers.empty()) place_answer(row.answers.front(), end - begin, window);
    windows.push_back(std::move(window));
  }
  return windows;
}

}  // namespace lockstep
