#include "prediction_files.hpp"

#include "lockstep/base/json.hpp"

namespace lockstep {
namespace {

Json text_of(const DecodedAnswer& answer) { return answer.text; }

Json null_odds_of(const DecodedAnswer& answer) { return answer.null_odds; }

Json candidates_of(const DecodedAnswer& answer) {
  Json list = Json::array();
  for (const AnswerCandidate& candidate : answer.best) {
    list.push_back({{"start_logit", candidate.start_logit},
                    {"end_logit", candidate.end_logit},
                    {"text", candidate.text},
                    {"probability", candidate.probability}});
  }
  return list;
}

}  // namespace

void write_prediction_files(std::span<const QaRow> rows, std::span<const DecodedAnswer> answers,
                            bool with_null_odds, const fs::path& folder,
                            const std::string& prefix) {
  const auto write = [&](const char* suffix, Json (*value_of)(const DecodedAnswer&)) {
    // Appends, because inserting by key searches every earlier key.
    Json::object_t by_id;
    by_id.reserve(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) by_id.emplace_back(rows[i].id, value_of(answers[i]));
    write_file(folder / (prefix + suffix),
               Json(std::move(by_id)).dump(4, ' ', /*ensure_ascii=*/true) + "\n");
  };
  make_folders(folder);
  write("_predictions.json", text_of);
  write("_nbest_predictions.json", candidates_of);
  if (with_null_odds) write("_null_odds.json", null_odds_of);
}

}  // namespace lockstep
