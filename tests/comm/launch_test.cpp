#include "lockstep/comm/launch.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <sstream>
#include <utility>

#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const MpiLibrary debians{"Open MPI v4.1.4", 4, [] { return false; }};
const MpiLibrary with_slurm_pmi{"Open MPI v4.1.6", 4, [] { return true; }};
const MpiLibrary version_5{"Open MPI v5.0.8", 5, [] { return false; }};
const MpiLibrary mpich{"MPICH Version: 4.0", 0, [] { return false; }};

const std::string srun = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 ";
const std::string hydra = "PMI_SIZE=4 PMI_RANK=0 MPI_LOCALNRANKS=4 ";

// "before: MESSAGE", "after: MESSAGE" or "runs", with only `variables` in the environment.
std::string verdict(const std::string& variables, const MpiLibrary& library, int world_size) {
  std::istringstream stream(variables);
  std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
  std::vector<char*> entries(words.size() + 1);
  std::ranges::transform(words, entries.begin(), [](std::string& word) { return word.data(); });
  char** const usual = std::exchange(environ, entries.data());
  const LaunchFacts launch = launch_facts();
  const auto before = testing::input_error_of([&] { check_before_mpi_init(launch, library); });
  const auto after =
      testing::input_error_of([&] { check_after_mpi_init(launch, library, world_size); });
  environ = usual;
  if (before != "(no error)") return "before: " + before;
  return after != "(no error)" ? "after: " + after : "runs";
}

TEST(Launch, SrunWithoutPmixIsRefusedBeforeOpenMpi4CanDieOfIt) {
  for (const std::string& variables : {srun, srun + "PMI_SIZE=4 PMI_FD=9"}) {
    EXPECT_THAT(verdict(variables, debians, 1),
                AllOf(StartsWith("before: srun without PMIx started 4"), HasSubstr("--mpi=pmix")));
  }
}

TEST(Launch, ALibraryThatMayKnowSlurmsPmiIsJudgedByTheWorldItGives) {
  for (const MpiLibrary& library : {with_slurm_pmi, version_5, mpich}) {
    EXPECT_EQ(verdict(srun + "PMI_SIZE=4", library, 4), "runs");
    EXPECT_THAT(verdict(srun, library, 1), StartsWith("after: srun without PMIx started 4"));
  }
}

TEST(Launch, AnotherMpisLauncherIsNamedWithTheRightLine) {
  EXPECT_THAT(verdict(hydra, debians, 1),
              AllOf(StartsWith("after: the launcher of MPICH"), HasSubstr("'mpirun -np 4'")));
  EXPECT_THAT(verdict(hydra + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1", with_slurm_pmi, 1),
              StartsWith("before: the launcher of MPICH"));
  EXPECT_EQ(verdict(hydra, mpich, 4), "runs");
  EXPECT_THAT(verdict("OMPI_COMM_WORLD_SIZE=2 PMIX_RANK=0", mpich, 1),
              StartsWith("after: Open MPI's mpirun started 2"));
}

TEST(Launch, TorchrunIsRefusedButItsVariablesAloneAreNot) {
  EXPECT_THAT(verdict("WORLD_SIZE=2 RANK=1 LOCAL_RANK=1", debians, 1),
              StartsWith("after: torchrun"));
  EXPECT_EQ(verdict("WORLD_SIZE=2", debians, 1), "runs");
  EXPECT_EQ(verdict("WORLD_SIZE=2 RANK=0 LOCAL_RANK=0 OMPI_COMM_WORLD_SIZE=1", debians, 1), "runs");
}

TEST(Launch, WhatWorksInsideAnAllocationIsLetThrough) {
  EXPECT_EQ(verdict(srun + "PMIX_RANK=2", debians, 4), "runs");
  EXPECT_EQ(verdict(srun + "OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=5", debians, 8), "runs");
  EXPECT_EQ(verdict(srun + "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0", debians, 1), "runs");
  EXPECT_EQ(verdict("SLURM_JOB_ID=7 SLURM_NTASKS=16", debians, 1), "runs");
  EXPECT_EQ(verdict(srun + "SLURM_PTY_PORT=40000", debians, 1), "runs");
}

TEST(Launch, ALoneProcessThatIsToldToStartADaemonNeedsSsh) {
  const std::string asks = "OMPI_MCA_ess_singleton_isolated=0 PATH=/nowhere ";
  EXPECT_THAT(verdict(asks, debians, 1), AllOf(StartsWith("before: "), HasSubstr("needs ssh")));
  EXPECT_EQ(verdict(asks + "OMPI_MCA_plm_rsh_agent=pbs_tmrsh", debians, 1), "runs");
  EXPECT_EQ(verdict(asks, version_5, 1), "runs");
}

}  // namespace
}  // namespace lockstep
