#include "generated_text.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

bool is_standard_output(const std::string& file) { return file.empty() || file == "-"; }

// Decoded with the prompt, since some tokenizers drop the space before a text's first word.
std::string new_text(const PromptRow& row, const Generated& result, const Tokenizer& tokenizer) {
  if (!row.source.empty()) return tokenizer.decode(result.tokens, /*skip_special=*/true);
  std::vector<int32_t> all = row.tokens;
  all.insert(all.end(), result.tokens.begin(), result.tokens.end());
  const std::string before = tokenizer.decode(row.tokens, /*skip_special=*/true);
  const std::string whole = tokenizer.decode(all, /*skip_special=*/true);
  return whole.starts_with(before) ? whole.substr(before.size())
                                   : tokenizer.decode(result.tokens, /*skip_special=*/true);
}

void check_output(const char* flag, const std::string& file, const GenerateOptions& options) {
  if (is_standard_output(file)) return;
  std::error_code absent;
  if (fs::exists(file, absent) && !fs::is_regular_file(file)) {
    throw InputError("{} {}: this is not a plain file; - means standard output", flag, file);
  }
  if (fs::equivalent(file, options.prompts.input_file, absent)) {
    throw InputError("{} {}: it would replace the --input_file", flag, file);
  }
  if (const auto& flags = options.translation) {
    for (const auto& read :
         {flags->references, flags->phrase_table, options.run.model.model_name_or_path}) {
      if (!fs::equivalent(file, read, absent)) continue;
      throw InputError("{} {}: it would replace a file that is read", flag, file);
    }
  }
  const fs::path folder = fs::weakly_canonical(fs::absolute(file)).parent_path();
  if (!fs::path(file).has_filename()) throw InputError("{} {}: it names a folder", flag, file);
  make_folders(folder);
  if (access(folder.c_str(), W_OK) != 0) {
    throw InputError("{} {}: cannot write there: {}", flag, file, system_message());
  }
}

}  // namespace

Json json_of_result(size_t id, const Json& input, const Generated& result,
                    const std::string& text) {
  constexpr std::array reasons{"eos", "length", "no_token", "not_finite"};
  return {{"id", id},
          {"input", input},
          {"generated_text", text},
          {"token_ids", result.tokens},
          {"finish_reason", reasons[static_cast<size_t>(result.ending)]}};
}

void report_endings(std::span<const PromptRow> rows, std::span<const Generated> results, Log& log) {
  const auto those = [&](Ending ending) -> std::string {
    const auto first = std::ranges::find(results, ending, &Generated::ending);
    if (first == results.end()) return "";
    if (results.size() == 1) return "the text";
    return fmt::format("{} of {} (the first from {})",
                       std::ranges::count(results, ending, &Generated::ending),
                       counted(std::ssize(results), "text"), rows[first - results.begin()].place);
  };
  if (const std::string cut = those(Ending::length); !cut.empty()) {
    log.info("note: {} reached the limit on length", cut);
  }
  if (const std::string stuck = those(Ending::no_token); !stuck.empty()) {
    log.warn("{} ended where the options ban every token", stuck);
  }
  if (const std::string broken = those(Ending::not_finite); !broken.empty()) {
    throw RunError(
        "{} ended at logits that are not finite: the weights are damaged, or overflow in --fp16",
        broken);
  }
}

void check_output_file(const GenerateOptions& options) {
  check_output("--output_file", options.output_file, options);
  if (options.translation) check_output("-output", options.translation->text_file, options);
}

void write_output(const std::string& file, const std::string& lines) {
  if (!is_standard_output(file)) {
    write_file(fs::weakly_canonical(file), lines);
  } else if (std::fwrite(lines.data(), 1, lines.size(), stdout) < lines.size() ||
             std::fflush(stdout) != 0) {
    throw RunError("cannot write to standard output: {}", system_message());
  }
}

void write_generated(const std::string& output_file, std::span<const PromptRow> rows,
                     std::span<const Generated> results, const Tokenizer& tokenizer, Log& log) {
  std::string lines;
  for (size_t id = 0; id < rows.size(); ++id) {
    const std::string text = new_text(rows[id], results[id], tokenizer);
    lines +=
        output_file.empty() ? text : json_of_result(id, rows[id].input, results[id], text).dump();
    lines += '\n';
  }
  write_output(output_file, lines);
  report_endings(rows, results, log);
}

}  // namespace lockstep
