#include "lockstep/tasks/answer_scores.hpp"

#include <gtest/gtest.h>

#include "lockstep/base/json.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

double v1(std::string_view name, const AnsweredQuestion& question) {
  return find_metric(squad_v1_scores({&question, 1}), name).value_or(-1);
}

double v2(std::string_view name, const AnsweredQuestion& question) {
  return find_metric(squad_v2_scores({&question, 1}), name).value_or(-1);
}

TEST(AnswerScores, NormalizesAsPythonDoes) {
  const Json cases = read_json(testing::source_path("tests/tasks/fixtures/normalized.json"));
  ASSERT_FALSE(cases.empty());
  for (const auto& [text, expected] : cases.items()) {
    EXPECT_EQ(normalize_answer(text), expected.get<std::string>()) << text;
  }
}

TEST(AnswerScores, CountsARepeatedWordOnlyAsOftenAsBothSidesHaveIt) {
  EXPECT_DOUBLE_EQ(v1("f1", {"red red red fox", {"red red hen"}}), 100.0 * 4 / 7);
}

TEST(AnswerScores, TakesTheBestGoldAnswer) {
  const AnsweredQuestion question{"The Mill!", {"old mill", "mill", "barn"}};
  EXPECT_EQ(v1("exact_match", question), 100);
  EXPECT_EQ(v1("f1", question), 100);
}

TEST(AnswerScores, VersionsDifferWhenNeitherSideHasAWord) {
  const AnsweredQuestion question{"a", {"the"}};
  EXPECT_EQ(v1("exact_match", question), 100);
  EXPECT_EQ(v1("f1", question), 0);
  EXPECT_EQ(v2("f1", question), 100);
}

TEST(AnswerScores, Version2DropsAWordlessGoldAnswerBesideARealOne) {
  EXPECT_EQ(v2("exact", {"", {".", "mill"}}), 0);
}

TEST(AnswerScores, Version2ReportsOnlyTheKindsOfQuestionThatOccur) {
  EXPECT_EQ(v2("NoAns_exact", {"", {}}), 100);
  EXPECT_EQ(v2("NoAns_f1", {"mill", {}}), 0);
  EXPECT_EQ(v2("HasAns_total", {"", {}}), -1);
}

}  // namespace
}  // namespace lockstep
