// Metrics on the console and in Trainer's result files.
#include <gtest/gtest.h>

#include <cmath>

#include "lockstep/report/reporter.hpp"
#include "lockstep/report/results.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

std::string printed(const std::function<void(Log&)>& action) {
  const ScratchFolder folder;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen((folder / "log").c_str(), "w"), std::fclose);
  Log log(file.get());
  action(log);
  return read_file(folder / "log");
}

TEST(Console, AnEntryIsOneLineThatKeepsSmallValuesReadable) {
  const LogEntry entry{50,
                       0.125 * 3,
                       {{"loss", 2.71828},
                        {"learning_rate", 3.25e-5},
                        {"eval_f1", std::nan("")},
                        {"eval_steps_per_second", 9}}};
  EXPECT_EQ(printed([&](Log& log) { make_console_reporter(log, 400)->report(entry); }),
            "step 50/400  epoch 0.38  loss 2.7183  learning_rate 3.25e-05  eval_f1 nan\n");
}

TEST(Console, ResultsAreAnAlignedTable) {
  EXPECT_EQ(printed([](Log& log) {
              print_results(log, "eval", {{"eval_f1", 85.17504}, {"eval_samples", 10784}});
            }),
            "***** eval metrics *****\n  eval_f1      = 85.1750\n  eval_samples = 10784\n");
}

TEST(Results, AreSortedWithWholeCountsAndNullForWhatIsNotFinite) {
  const ScratchFolder folder;
  write_results(folder.path(), "eval",
                {{"eval_samples", 7}, {"eval_loss", INFINITY}, {"epoch", 3}});
  EXPECT_EQ(read_file(folder / "eval_results.json"),
            "{\n    \"epoch\": 3.0,\n    \"eval_loss\": null,\n    \"eval_samples\": 7\n}\n");
}

TEST(Results, AreMergedIntoOneFileEvenIfThatWasDamaged) {
  const ScratchFolder folder;
  folder.write("all_results.json", "{\"epo");
  write_results(folder.path(), "train", {{"train_loss", 0.5}, {"epoch", 1}});
  write_results(folder.path(), "eval", {{"eval_f1", 80}, {"epoch", 2}});
  EXPECT_EQ(read_file(folder / "all_results.json"),
            "{\n    \"epoch\": 2.0,\n    \"eval_f1\": 80.0,\n    \"train_loss\": 0.5\n}\n");
}

}  // namespace
}  // namespace lockstep::testing
