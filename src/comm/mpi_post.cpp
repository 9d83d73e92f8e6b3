#include "mpi_post.hpp"

#include <array>
#include <chrono>
#include <thread>
#include <type_traits>

#include "lockstep/comm/mpi_runtime.hpp"
#include "mpi_progress.hpp"

namespace lockstep {
namespace {

static_assert(std::is_trivially_copyable_v<Letter>);

constexpr int letter_tag = 0;
// Letters to a rank that takes none are dropped, and do not pile up.
constexpr int most_undelivered = 16;

}  // namespace

MpiPost::MpiPost(const Communicator& world) : undelivered_(world.size()) {
  check_mpi(MPI_Comm_dup(world.handle().comm, &comm_), "MPI_Comm_dup");
  using Name = std::array<char, 128>;
  std::vector<Name> names(world.size());
  host_name().copy(names[world.rank()].data(), sizeof(Name) - 1);
  check_mpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, names.data(), sizeof(Name), MPI_BYTE, comm_),
            "MPI_Allgather");
  for (const Name& name : names) hosts_.emplace_back(name.data());
}

// An error is a lost letter, and shows as the silence of the rank that it was for.
void MpiPost::send(int to, const Letter& letter) {
  if (undelivered_[to] >= most_undelivered) return;
  Outgoing& out = outgoing_.emplace_back(Outgoing{letter, to});
  ++undelivered_[to];
  MPI_Issend(&out.letter, sizeof(Letter), MPI_BYTE, to, letter_tag, comm_, &out.request);
}

std::optional<Letter> MpiPost::receive() {
  // A probe that finds nothing may have brought in what the next one finds.
  for (int probes = 0; probes < 3; ++probes) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Improbe(MPI_ANY_SOURCE, letter_tag, comm_, &found, &message, MPI_STATUS_IGNORE);
    if (Letter letter; found != 0 && MPI_Mrecv(&letter, sizeof(Letter), MPI_BYTE, &message,
                                               MPI_STATUS_IGNORE) == MPI_SUCCESS) {
      return letter;
    }
  }
  forget_delivered();
  return std::nullopt;
}

// In one call, since MPI may give up the processor in each that finds nothing done.
void MpiPost::forget_delivered() {
  if (outgoing_.empty()) return;
  std::vector<MPI_Request> requests;
  requests.reserve(outgoing_.size());
  for (const Outgoing& out : outgoing_) requests.push_back(out.request);
  std::vector<int> indices(requests.size());
  int count = 0;
  MPI_Testsome(static_cast<int>(requests.size()), requests.data(), &count, indices.data(),
               MPI_STATUSES_IGNORE);
  auto out = outgoing_.begin();
  for (MPI_Request request : requests) {
    if (request == MPI_REQUEST_NULL) --undelivered_[out->to];
    out = request == MPI_REQUEST_NULL ? outgoing_.erase(out) : std::next(out);
  }
}

void MpiPost::await_all() const {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(comm_, &request), "MPI_Ibarrier");
  wait_patiently(request);
}

// A synchronous send is done only when it has been received. So once every rank has seen its own
// done, none is left.
void MpiPost::close() {
  MPI_Request barrier = MPI_REQUEST_NULL;
  for (int done = 0; done == 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    while (receive()) {
    }
    if (!outgoing_.empty()) continue;
    if (barrier == MPI_REQUEST_NULL) check_mpi(MPI_Ibarrier(comm_, &barrier), "MPI_Ibarrier");
    check_mpi(MPI_Test(&barrier, &done, MPI_STATUS_IGNORE), "MPI_Test");
  }
  MPI_Comm_free(&comm_);
}

}  // namespace lockstep
