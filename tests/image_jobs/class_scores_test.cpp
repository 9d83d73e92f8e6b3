#include "lockstep/tasks/class_scores.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "lockstep/base/json.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

// The example in the documentation of scikit-learn's f1_score, and a class that never occurs.
TEST(ClassScores, AverageF1OverTheClassesThatOccurAndCountByTrueClass) {
  const std::vector<std::string> classes{"a", "b", "c", "unseen"};
  std::vector<ClassExample> examples;
  Outputs logits;
  for (const auto& [label, predicted] : {std::pair{0, 0}, {1, 2}, {2, 1}, {0, 0}, {1, 0}, {2, 1}}) {
    examples.push_back({"caf\xE9.png", label});
    logits.emplace_back(classes.size())[predicted] = std::log(3.0F);
  }
  const testing::ScratchFolder folder;
  const Metrics metrics = score_classes(classes, examples, logits, folder.path(), "eval");
  EXPECT_DOUBLE_EQ(find_metric(metrics, "accuracy").value(), 1.0 / 3);
  EXPECT_DOUBLE_EQ(find_metric(metrics, "f1").value(), 0.8 / 3);
  EXPECT_EQ(read_json(folder / "eval_confusion_matrix.json")["counts"].dump(),
            "[[2,0,0,0],[1,0,1,0],[0,2,0,0],[0,0,0,0]]");
  const Json second = read_json(folder / "eval_predictions.json")[1];
  EXPECT_EQ(second["name"], "caf\uFFFD.png");
  EXPECT_EQ(second["label"], "b");
  EXPECT_EQ(second["prediction"], "c");
  EXPECT_NEAR(second["probability"].get<double>(), 0.5, 1e-6);
}

}  // namespace
}  // namespace lockstep
