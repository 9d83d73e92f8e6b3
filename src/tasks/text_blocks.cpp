#include "text_blocks.hpp"

#include <algorithm>
#include <utility>

#include "at_place.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/tokenizer.hpp"

namespace lockstep {
namespace {

// The batch size of datasets' map, inside which run_clm.py joins texts.
constexpr int64_t texts_in_group = 1000;

}  // namespace

void TextBlocks::add(std::string_view text) {
  ++texts_;
  auto tokenize = [this, own = std::string(text)] {
    const Tokenizer& tokenizer = settings_.tokenizer;
    TokenizedRow row;
    std::vector<int32_t>& ids = row.examples.emplace_back().tokens;
    ids = tokenizer.with_specials(tokenizer.encode(own)).ids;
    at_place(origin_, [&] { check_vocabulary(ids, settings_); });
    return row;
  };
  rows_.add(text.size(), std::move(tokenize), [this](TokenizedRow& row) { join(row); });
}

// The text's tokens give way to the blocks that they complete.
void TextBlocks::join(TokenizedRow& text) {
  const int64_t size = settings_.block_size;
  const std::vector<int32_t>& ids = text.examples.front().tokens;
  rest_.insert(rest_.end(), ids.begin(), ids.end());
  group_tokens_ += std::ssize(ids);
  text.examples.clear();
  auto next = rest_.begin();
  for (; rest_.end() - next >= size && blocks_ < settings_.max_samples; next += size, ++blocks_) {
    text.examples.push_back(lm_example({next, next + size}));
  }
  rest_.erase(rest_.begin(), next);
  if (++joined_texts_ % texts_in_group == 0) end_group();
}

void TextBlocks::end_group() {
  longest_group_ = std::max(longest_group_, std::exchange(group_tokens_, 0));
  if (std::ssize(rest_) < settings_.block_size) dropped_ += std::ssize(rest_);
  rest_.clear();
  if (blocks_ == settings_.max_samples) rows_.stop();
}

SplitSummary TextBlocks::finish(std::string_view unit) {
  rows_.finish();
  end_group();
  const int64_t size = settings_.block_size;
  if (blocks_ == 0) {
    const std::string joined =
        texts_ > texts_in_group ? fmt::format("{}s are joined 1,000 at a time into at most", unit)
                                : "the text has";
    throw InputError("{}: {} {}, less than one block of {}; lower --block_size or add text",
                     origin_, joined, counted(longest_group_, "token"), format_count(size));
  }
  return {fmt::format("{} of {} from {}{}; {} left over", counted(blocks_, "block"),
                      counted(size, "token"),
                      blocks_ == settings_.max_samples ? "the start of " : "",
                      counted(texts_, unit), counted(dropped_, "token"))};
}

}  // namespace lockstep
