#include "lockstep/generate/options.hpp"

#include <fmt/ranges.h>

#include <array>

#include "lockstep/base/wording.hpp"

namespace lockstep {

std::string describe(const SearchOptions& options) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const auto& value) {
    parts.push_back(fmt::format("{} {}", name, value));
  };
  if (options.num_beams > 1) {
    constexpr std::array stopping{"false", "true", "never"};
    parts.push_back(counted(options.num_beams, "beam"));
    add("length_penalty", options.length_penalty);
    if (!options.opennmt)
      add("early_stopping", stopping[static_cast<size_t>(options.early_stopping)]);
    if (options.opennmt && options.opennmt->wu_penalty) parts.back() += " in Wu's form";
  }
  if (options.do_sample) {
    add("sampling with seed", options.seed);
    add("temperature", options.temperature);
    if (options.top_k > 0) add("top_k", options.top_k);
    if (options.top_p < 1) add("top_p", options.top_p);
    if (options.min_p > 0) add("min_p", options.min_p);
  }
  if (parts.empty()) parts.emplace_back("greedy");
  if (options.repetition_penalty != 1) add("repetition_penalty", options.repetition_penalty);
  if (options.no_repeat_ngram_size > 0) add("no_repeat_ngram_size", options.no_repeat_ngram_size);
  if (options.shortest(0) > 0) {
    add(options.min_new_tokens ? "min_new_tokens" : "min_length", options.shortest(0));
  }
  add(options.max_new_tokens ? "max_new_tokens" : "max_length", options.longest(0));
  add("eos_token_id", fmt::format("[{}]", fmt::join(options.eos_token_ids, ", ")));
  return join(parts);
}

}  // namespace lockstep
