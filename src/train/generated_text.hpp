// Writes what `generate` found: the text alone to standard output, or JSON Lines.
#pragma once

#include <span>

#include "prompts.hpp"

namespace lockstep {

// Finds out before the work, not after it, that the results could not be written.
void check_output_file(const GenerateOptions& options);

// Then throws a RunError if the model gave logits that were not finite.
void write_generated(const std::string& output_file, std::span<const PromptRow> rows,
                     std::span<const Generated> results, const Tokenizer& tokenizer, Log& log);

// The parts of that. An empty file name, or "-", is standard output.
Json json_of_result(size_t id, const Json& input, const Generated& result, const std::string& text);
void write_output(const std::string& file, const std::string& lines);
void report_endings(std::span<const PromptRow> rows, std::span<const Generated> results, Log& log);

}  // namespace lockstep
