#include <gmock/gmock.h>

#include <memory>
#include <thread>

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

TEST(Errors, CarryTheirExitCodes) {
  EXPECT_EQ(exit_code_of(InputError("bad")), 2);
  EXPECT_EQ(exit_code_of(RunError("failed")), 1);
  EXPECT_EQ(exit_code_of(std::bad_alloc()), 1);
}

TEST(Wording, NumbersReadAsAPersonWritesThem) {
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(124056578), "124,056,578");
  EXPECT_EQ(format_count(-123456), "-123,456");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(int64_t{1} << 50), "1024.0 TiB");
  EXPECT_EQ(format_duration(59.6), "1:00");
  EXPECT_EQ(format_duration(3723), "1:02:03");
  EXPECT_EQ(format_shape(std::vector<int64_t>{768, 2}), "[768, 2]");
  EXPECT_EQ(counted(1, "rank"), "1 rank");
  EXPECT_EQ(counted(4000, "row"), "4,000 rows");
}

TEST(Wording, LongListsAreCutShort) {
  const std::vector<std::string> items{"a", "b", "c"};
  EXPECT_EQ(join(items, 3), "a, b, c");
  EXPECT_EQ(join(items, 2), "a, b and 1 more");
}

TEST(Wording, SuggestsOnlyACloseSpelling) {
  const std::vector<std::string> flags{"save_steps", "eval_steps", "learning_rate"};
  EXPECT_EQ(nearest_spelling("lerning_rate", flags), "learning_rate");
  EXPECT_EQ(nearest_spelling("eval_step", flags), "eval_steps");
  EXPECT_EQ(nearest_spelling("banana", flags), std::nullopt);
}

// What has reached the file while it is still open.
std::string output_of(bool terminal, const std::function<void(Log&)>& action) {
  const ScratchFolder folder;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(
      std::fopen((folder / "log").c_str(), "w"), std::fclose);
  Log log(out.get(), terminal);
  action(log);
  return read_file(folder / "log");
}

TEST(Logging, LinesAreFlushedAndOnlyATerminalHasAStatusBelowThem) {
  const auto speak = [](Log& log) {
    log.status("busy");
    log.warn("{} left", 3);
  };
  EXPECT_EQ(output_of(false, speak), "warning: 3 left\n");
  EXPECT_EQ(output_of(true, speak), "\r\x1b[Kbusy\r\x1b[Kwarning: 3 left\nbusy");
}

TEST(ProgressBar, IsDrawnAndRemovedOnATerminalAndQuietInAShortBatchJob) {
  const auto work = [](Log& log) {
    Progress progress(log, "train", 2000);
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
    progress.update(500);
  };
  const std::string shown = output_of(true, work);
  EXPECT_THAT(shown, HasSubstr("train [######                  ] 500/2,000, "));
  EXPECT_THAT(shown, EndsWith(" left\r\x1b[K"));
  EXPECT_EQ(output_of(false, work), "");
}

TEST(ProgressBar, WorkOfAnEarlierRunGivesNoRate) {
  Log silent;
  const Progress progress(silent, "train", 100, 40);
  EXPECT_EQ(progress.time_left(40), "time left unknown");
  EXPECT_EQ(progress.time_left(100), "0:00 left");
}

}  // namespace
}  // namespace lockstep::testing
