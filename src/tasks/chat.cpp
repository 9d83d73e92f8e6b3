#include "lockstep/tasks/chat.hpp"

#include "answer_places.hpp"
#include "at_place.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/text_input.hpp"

namespace lockstep {
namespace {

// Examples must be the same on every rank, and when a run resumes on another day. This date is
// the one that Llama 3's templates fall back on: Friday, 26 July 2024.
constexpr std::tm date_in_training{
    .tm_mday = 26, .tm_mon = 6, .tm_year = 124, .tm_wday = 5, .tm_yday = 207};

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return local;
}

// The prompts of Stanford's Alpaca, which models without a template are usually taught with.
MarkedText alpaca_prompt(const Record& row, const Tokenizer& tokenizer) {
  const std::string input = optional_text(row, "input");
  MarkedText marked{optional_text(row, "system")};
  if (marked.text.empty()) {
    marked.text = fmt::format(
        "Below is an instruction that describes a task{}. Write a response that appropriately "
        "completes the request.",
        input.empty() ? "" : ", paired with an input that provides further context");
  }
  const auto ask = [&](const std::string& request) {
    marked.text += "\n\n### Instruction:\n" + request + "\n\n### Response:\n";
  };
  for (const auto& [prompt, answer] : read_history(row)) {
    ask(prompt);
    marked.append_answer(answer + tokenizer.token(required_eos(tokenizer)));
  }
  ask(row.text("instruction") + (input.empty() ? "" : "\n\n### Input:\n" + input));
  return marked;
}

}  // namespace

struct ChatFormat::Parts {
  // The row's text, with the last answer or with the prompt for it.
  AnsweredTokens tokens_of(const Record& row, LastAnswer last_answer) const {
    const RowLayout layout = checked_layout(row);
    if (layout == RowLayout::prompt_text) return plain_tokens(row, layout, last_answer);
    const Conversation conversation = read_conversation(row, layout, last_answer);
    if (layout == RowLayout::alpaca && !has_template() && conversation.variables.empty()) {
      return plain_tokens(row, layout, last_answer);
    }
    return at_place(row.place(), [&] { return chat_tokens(conversation, last_answer); });
  }

  AnsweredTokens plain_tokens(const Record& row, RowLayout layout, LastAnswer last_answer) const {
    const bool is_alpaca = layout == RowLayout::alpaca;
    MarkedText marked = is_alpaca ? alpaca_prompt(row, tokenizer) : MarkedText{row.text("prompt")};
    const bool answered = last_answer == LastAnswer::kept;
    if (answered) marked.append_answer(row.text(is_alpaca ? "output" : "completion"));
    return at_place(row.place(), [&] {
      AnsweredTokens tokens = tokenize_marked(marked, tokenizer);
      add_opening(tokens, tokenizer);
      if (answered) add_closing(tokens, tokenizer);
      return tokens;
    });
  }

  // The template writes BOS itself if the model wants one.
  AnsweredTokens chat_tokens(const Conversation& conversation, LastAnswer last_answer) const {
    if (!fault.empty()) throw InputError("{}", fault);
    if (!parsed) {
      throw InputError(
          "the row needs a chat template, and the tokenizer has none; give one with "
          "--chat_template");
    }
    const bool answered = last_answer == LastAnswer::kept;
    const ChatRenderer renderer(*parsed, tokenizer, conversation.variables,
                                answered ? date_in_training : now);
    if (!answered) {
      return tokenize_marked({renderer.render_all(conversation.messages, true).text}, tokenizer);
    }
    AnsweredTokens tokens =
        tokenize_marked(mark_answers(conversation, renderer, tokenizer), tokenizer);
    close_last_answer(tokens, tokenizer);
    return tokens;
  }

  bool has_template() const { return parsed || !fault.empty(); }

  Tokenizer tokenizer;
  std::optional<jinja::Template> parsed;
  std::string fault;  // Of the tokenizer's template. It matters only to the rows that need it.
  std::tm now = local_time();
};

ChatFormat::ChatFormat(Tokenizer tokenizer, const std::string& template_file) {
  Parts parts{std::move(tokenizer)};
  if (!template_file.empty()) {
    parts.parsed.emplace(read_text(template_file, input_limits::template_bytes), template_file);
  } else {
    try {
      if (const auto own = parts.tokenizer.chat_template())
        parts.parsed.emplace(own->text, own->origin);
    } catch (const InputError& error) {
      parts.fault = error.what();
    }
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

bool ChatFormat::has_template() const { return parts_->has_template(); }

std::vector<int32_t> ChatFormat::prompt_tokens(const Record& row) const {
  return parts_->tokens_of(row, LastAnswer::left_out).tokens;
}

AnsweredTokens ChatFormat::answered_tokens(const Record& row) const {
  return parts_->tokens_of(row, LastAnswer::kept);
}

}  // namespace lockstep
