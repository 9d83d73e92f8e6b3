// The token cache under real ranks.
#include "fault_job.hpp"

namespace lockstep::testing {
namespace {

class CachingJob : public FaultJob {
 protected:
  std::string caching(const std::string& folder) const {
    return training("--cache_dir cache --max_steps 2 --output_dir " + at(folder).string());
  }

  std::vector<std::string> kinds_of_files(const std::string& cache) const {
    std::vector<std::string> kinds;
    for (const fs::path& file : fs::directory_iterator(at(cache) / "lockstep-tokens")) {
      kinds.push_back(file.extension());
    }
    std::ranges::sort(kinds);
    return kinds;
  }
};

TEST_F(CachingJob, AKilledWriterLeavesNoEntryAndTheNextRunsAreAlike) {
  run_with(caching("killed"), launch_with({0, "token-cache", 1, "kill"}, 2), "killed", 10);
  EXPECT_THAT(kinds_of_files("cache"), ElementsAre(".draft"));
  EXPECT_THAT(succeed(caching("first"), {.ranks = 2}), Not(HasSubstr("its tokens are in")));
  EXPECT_THAT(kinds_of_files("cache"), ElementsAre(".draft", ".tokens"));
  EXPECT_THAT(succeed(caching("second"), {.ranks = 2}), HasSubstr("its tokens are in cache/"));
  EXPECT_EQ(weights("first/model.safetensors"), weights("second/model.safetensors"));
  EXPECT_THAT(
      succeed(caching("third") + " --overwrite_cache --preprocessing_num_workers 2"),
      ::testing::AllOf(Not(HasSubstr("its tokens are in")), Not(HasSubstr("cache has no effect")),
                       Not(HasSubstr("workers has no effect"))));
}

TEST_F(CachingJob, AWriterThatFailsEndsTheRanksThatWaitForIt) {
  Launch launch = launch_with({0, "token-cache", 1, "exception"}, 3);
  launch.record_each_rank = true;
  expect_failure(run(caching("out"), launch), 1, {"rank 0 on ", "the injected exception"});
  EXPECT_THAT(kinds_of_files("cache"), ElementsAre());
}

TEST_F(CachingJob, RanksWithDisksOfTheirOwnEachGetAnEntry) {
  for (const char* node : {"node-0", "node-1"}) {
    fs::create_directory(at(node));
    fs::create_directory_symlink(source_path("inputs"), at(node) / "inputs");
  }
  succeed(caching("out"), {.ranks = 2, .folder_for_each_rank = true});
  EXPECT_THAT(kinds_of_files("node-0/cache"), ElementsAre(".tokens"));
  EXPECT_THAT(kinds_of_files("node-1/cache"), ElementsAre(".tokens"));
}

}  // namespace
}  // namespace lockstep::testing
