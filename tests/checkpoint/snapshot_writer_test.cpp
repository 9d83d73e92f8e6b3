// The writer's thread, without MPI, so that the thread sanitizer can follow all of it.
#include "../../src/checkpoint/snapshot_writer.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>
#include <thread>

#include "lockstep/base/error.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

class SnapshotWriterTest : public ::testing::Test {
 protected:
  FileShare share_of(File file) {
    const Tensor values{values_.data(), DType::f32, Space::host, 1, count};
    return {.file = std::make_unique<File>(std::move(file)),
            .parts = {{{"w", {count}, DType::f32}, 0, values}},
            .offsets = {0}};
  }

  static constexpr int64_t count = (1 << 20) + 3;  // Two pieces.
  std::vector<float> values_ = std::vector<float>(count);
  ScratchFolder folder_;
  std::unique_ptr<Stream> stream_ = make_host_stream();
  SnapshotWriter writer_{4 * count};
};

TEST_F(SnapshotWriterTest, WritesTheValuesAsTheyWereAtTheStart) {
  for (const float first : {1.0F, 2.0F}) {
    std::iota(values_.begin(), values_.end(), first);
    const std::vector<float> before = values_;
    FileShare share = share_of(File::create(folder_ / "file"));
    writer_.start(*stream_, {&share});
    std::ranges::fill(values_, -1.0F);
    while (!writer_.is_done()) std::this_thread::yield();
    writer_.wait();

    const std::string bytes = read_file(folder_ / "file");
    ASSERT_EQ(std::ssize(bytes), 4 * count);
    EXPECT_EQ(std::memcmp(bytes.data(), before.data(), bytes.size()), 0);
    EXPECT_EQ(share.receipts.at(0).count, count);
  }
}

TEST_F(SnapshotWriterTest, HandsOverItsThreadsErrorAndWorksAgainAfterBeingAbandoned) {
  FileShare read_only = share_of(File::open(folder_.write("read-only", "")));
  writer_.start(*stream_, {&read_only});
  EXPECT_THAT([&] { writer_.wait(); },
              ::testing::ThrowsMessage<RunError>(::testing::HasSubstr("read-only")));

  FileShare given_up = share_of(File::create(folder_ / "given-up"));
  writer_.start(*stream_, {&given_up});
  writer_.abandon();

  FileShare kept = share_of(File::create(folder_ / "kept"));
  writer_.start(*stream_, {&kept});
  writer_.wait();
  EXPECT_EQ(fs::file_size(folder_ / "kept"), 4 * count);
}

}  // namespace
}  // namespace lockstep::testing
