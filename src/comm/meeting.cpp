#include "meeting.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <thread>

#include "lockstep/base/activity.hpp"
#include "lockstep/base/wording.hpp"
#include "mpi_progress.hpp"

namespace lockstep {
namespace {

const char* name_of_collective(int kind) {
  constexpr std::array names{"an agreement",  "a sum",       "a gather",
                             "an all-gather", "a broadcast", "a split"};
  return names.at(kind);
}

[[noreturn]] void refuse_mismatch(const Communicator& ranks, int mine) {
  std::vector<int> kinds(ranks.size());
  check_mpi(MPI_Allgather(&mine, 1, MPI_INT, kinds.data(), 1, MPI_INT, ranks.handle().comm),
            "MPI_Allgather");
  const auto count = [&](int kind) { return std::ranges::count(kinds, kind); };
  const int usual = *std::ranges::max_element(kinds, {}, count);
  const auto odd = std::ranges::find_if(kinds, [&](int kind) { return kind != usual; });
  if (odd - kinds.begin() != ranks.rank()) std::this_thread::sleep_for(std::chrono::seconds(20));
  throw RunError("the ranks are in different collectives: {} entered {}, and {} entered {}",
                 odd - kinds.begin() == ranks.rank() ? "this one" : "another",
                 name_of_collective(*odd), counted(count(usual), "rank"),
                 name_of_collective(usual));
}

}  // namespace

Meeting::Meeting(const Communicator& ranks, Collective kind, int64_t value)
    : waiting_(name_of_collective(static_cast<int>(kind)), ranks.handle().members) {
  const int mine = static_cast<int>(kind);
  std::array<int64_t, 3> most{mine, -mine, value};
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallreduce(MPI_IN_PLACE, most.data(), most.size(), MPI_INT64_T, MPI_MAX,
                           ranks.handle().comm, &request),
            "MPI_Iallreduce");
  wait_patiently(request);
  if (most[0] != -most[1]) refuse_mismatch(ranks, mine);
  largest_ = most[2];
}

RankSet members_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  int size = 0;
  check_mpi(MPI_Comm_group(comm, &group), "MPI_Comm_group");
  check_mpi(MPI_Comm_group(MPI_COMM_WORLD, &world), "MPI_Comm_group");
  check_mpi(MPI_Group_size(group, &size), "MPI_Group_size");
  std::vector<int> here(size);
  std::vector<int> in_world(size);
  std::iota(here.begin(), here.end(), 0);
  check_mpi(MPI_Group_translate_ranks(group, size, here.data(), world, in_world.data()),
            "MPI_Group_translate_ranks");
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  RankSet members = no_ranks;
  for (const int rank : in_world) members = covering(members, {rank, 1, rank});
  return members;
}

}  // namespace lockstep
