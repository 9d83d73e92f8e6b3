// The files of answers that Trainer's question-answering script writes.
#pragma once

#include <span>
#include <string>

#include "lockstep/data/squad.hpp"
#include "span_decoding.hpp"

namespace lockstep {

// <prefix>_predictions.json, <prefix>_nbest_predictions.json and, if asked,
// <prefix>_null_odds.json. Each maps the ids of the rows, which must differ, to something of their
// answers.
void write_prediction_files(std::span<const QaRow> rows, std::span<const DecodedAnswer> answers,
                            bool with_null_odds, const fs::path& folder, const std::string& prefix);

}  // namespace lockstep
