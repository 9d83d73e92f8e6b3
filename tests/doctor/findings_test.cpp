#include "lockstep/doctor/findings.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

// Two nodes of two ranks, each with two CPUs of its own.
std::vector<RankFacts> sound_ranks() {
  std::vector<RankFacts> ranks(4);
  for (int rank = 0; rank < 4; ++rank) {
    const int first_cpu = 2 * (rank % 2);
    ranks[rank] = {.host = rank < 2 ? "a" : "b",
                   .node = rank - (rank % 2),
                   .cpus = {first_cpu, first_cpu + 1},
                   .threads = 2,
                   .allocated_cpus = 4};
  }
  return ranks;
}

std::vector<std::string> texts(const std::vector<RankFacts>& ranks, const JobFacts& job = {}) {
  std::vector<std::string> all;
  for (const Finding& finding : diagnose(job, ranks)) all.push_back(finding.text);
  return all;
}

TEST(Doctor, ASoundLaunchHasNoFindings) {
  EXPECT_THAT(
      texts(sound_ranks(), {.scheduler = "PBS job 1", .allocated_ranks = 4, .end_is_known = true}),
      IsEmpty());
}

TEST(Doctor, RanksBoundToTheSameCpusAreFoundThoughTheNodeHasEnough) {
  std::vector<RankFacts> ranks = sound_ranks();
  ranks[3].cpus = ranks[2].cpus;
  EXPECT_THAT(texts(ranks), ElementsAre(StartsWith("on b, 4 threads share 2 CPUs")));
}

TEST(Doctor, AFaultOfEveryNodeIsSaidOnce) {
  std::vector<RankFacts> ranks = sound_ranks();
  for (RankFacts& rank : ranks) rank.allocated_cpus = 32;
  EXPECT_THAT(texts(ranks),
              ElementsAre(StartsWith("on a, b, the ranks are bound to 4 of the job's 32")));
}

TEST(Doctor, GpusWithoutARankAreCounted) {
  std::vector<RankFacts> ranks = sound_ranks();
  for (RankFacts& rank : ranks) {
    rank.uses_gpu = true;
    rank.gpus = {"x", "y"};
  }
  ranks[1].gpus.emplace_back("z");
  EXPECT_THAT(texts(ranks), ElementsAre(StartsWith("on a, 1 of 3 GPUs would be idle")));
}

TEST(Doctor, ANodeThatDiffersFromTheFirstIsNamed) {
  std::vector<RankFacts> ranks = sound_ranks();
  ranks[2].limits_locked_memory = true;
  ranks[2].libraries = "HDF5 1.8";
  ranks[3].device = "AVX2";
  EXPECT_THAT(texts(ranks),
              ElementsAre(StartsWith("on b, locked memory"), StartsWith("rank 2 on b has HDF5 1.8"),
                          StartsWith("rank 3 on b has AVX2")));
}

TEST(Doctor, AJobWhoseEndIsUnknownIsToldOfMaxTime) {
  EXPECT_THAT(texts(sound_ranks(), {.scheduler = "PBS job 1"}),
              ElementsAre(HasSubstr("--max_time")));
}

TEST(Doctor, RangesOfCpusReadBackAsTheSameCpus) {
  EXPECT_EQ(as_ranges(std::vector{0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
  for (unsigned mask = 0; mask < 1U << 12; ++mask) {
    std::vector<int> cpus;
    for (int cpu = 0; cpu < 12; ++cpu) {
      if (((mask >> cpu) & 1U) != 0) cpus.push_back(cpu);
    }
    std::vector<int> read;
    std::istringstream text(as_ranges(cpus));
    for (std::string range; std::getline(text, range, ',');) {
      const int last = std::stoi(range.substr(range.find('-') + 1));
      for (int cpu = std::stoi(range); cpu <= last; ++cpu) read.push_back(cpu);
    }
    EXPECT_EQ(read, cpus);
  }
}

}  // namespace
}  // namespace lockstep
