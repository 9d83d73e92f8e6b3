// tokenizer.json or a SentencePiece model, then its tokenizer_config.json, then a text.
#include "harness.hpp"
#include "lockstep/text/tokenizer.hpp"
#include "lockstep/text/utf8.hpp"

void lockstep::fuzzing::read_input(std::string_view input) {
  const std::string_view model = take_part(input, "\n====\n");
  const std::string_view config = take_part(input, "\n====\n");
  write_input("tokenizer_config.json", config.empty() ? "{}" : config);
  const Tokenizer tokenizer = Tokenizer::load(
      write_input(model.starts_with('{') ? "tokenizer.json" : "tokenizer.model", model));
  for (const std::string& text : {std::string("The <s> cat's  42"), mended_utf8(input)}) {
    const Encoding alone = tokenizer.encode(text);
    const Encoding pair = tokenizer.with_specials(alone, alone.slice(0, 2));
    for (const int32_t id : pair.ids) {
      require(id >= 0 && id < tokenizer.vocabulary_size(), "an id is outside the vocabulary");
    }
    for (const TokenSpan& span : alone.offsets) {
      require(span.begin >= 0 && span.end <= std::ssize(text), "a token is outside its text");
    }
    tokenizer.decode(pair.ids, text.size() % 2 == 0);
  }
  tokenizer.chat_template();
}
