#include "lockstep/comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "lockstep/base/wording.hpp"
#include "lockstep/comm/mpi_handle.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "meeting.hpp"

namespace lockstep {
namespace {

constexpr int gather_tag = 1;

// MPI counts are ints, so anything long goes in pieces.
constexpr size_t longest_message = size_t{1} << 24;

template <class T, class Action>
void in_pieces(std::span<T> items, Action action) {
  for (size_t done = 0; done < items.size(); done += longest_message) {
    action(items.data() + done, static_cast<int>(std::min(longest_message, items.size() - done)));
    heartbeat();
  }
}

std::vector<int64_t> sizes_of_all(const Communicator& ranks, int64_t mine) {
  std::vector<int64_t> sizes(ranks.size());
  check_mpi(MPI_Allgather(&mine, 1, MPI_INT64_T, sizes.data(), 1, MPI_INT64_T, ranks.handle().comm),
            "MPI_Allgather");
  return sizes;
}

int64_t total_of(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

std::vector<std::string> cut_by(std::span<const int64_t> sizes, std::string_view joined) {
  std::vector<std::string> all;
  for (const int64_t size : sizes) {
    all.emplace_back(joined.substr(0, size));
    joined.remove_prefix(size);
  }
  return all;
}

// On the root, all ranks' bytes in a row. Much goes rank by rank, and little in one collective,
// which MPI can run as a tree.
std::string gather_joined(const Communicator& ranks, std::string_view bytes,
                          std::span<const int64_t> sizes) {
  MPI_Comm comm = ranks.handle().comm;
  std::string joined(ranks.is_root() ? total_of(sizes) : 0, '\0');
  if (total_of(sizes) <= int64_t{longest_message}) {
    const std::vector<int> counts(sizes.begin(), sizes.end());
    std::vector<int> starts(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    check_mpi(MPI_Gatherv(bytes.data(), counts[ranks.rank()], MPI_BYTE, joined.data(),
                          counts.data(), starts.data(), MPI_BYTE, 0, comm),
              "MPI_Gatherv");
  } else if (ranks.is_root()) {
    size_t filled = bytes.copy(joined.data(), bytes.size());
    for (int rank = 1; rank < ranks.size(); filled += sizes[rank++]) {
      in_pieces(std::span(joined).subspan(filled, sizes[rank]), [&](char* data, int count) {
        check_mpi(MPI_Recv(data, count, MPI_BYTE, rank, gather_tag, comm, MPI_STATUS_IGNORE),
                  "MPI_Recv");
      });
    }
  } else {
    in_pieces(std::span(bytes), [&](const char* data, int count) {
      check_mpi(MPI_Send(data, count, MPI_BYTE, 0, gather_tag, comm), "MPI_Send");
    });
  }
  return joined;
}

void broadcast_sized(const Communicator& ranks, std::string& bytes, int64_t size) {
  bytes.resize(size);
  in_pieces(std::span(bytes), [&](char* data, int count) {
    check_mpi(MPI_Bcast(data, count, MPI_BYTE, 0, ranks.handle().comm), "MPI_Bcast");
  });
}

// A failure travels as its exit code in one byte, then its message. Success is the empty string.
std::string pack_failure(int exit_code, std::string_view message) {
  return static_cast<char>(exit_code) + std::string(message);
}

[[noreturn]] void throw_failure(const std::string& failure) {
  throw AgreedError(static_cast<unsigned char>(failure.front()), failure.substr(1));
}

std::string failure_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const std::bad_alloc&) {
    return pack_failure(exit_run_failure, "out of memory");
  } catch (const std::exception& error) {
    return pack_failure(exit_code_of(error), error.what());
  } catch (...) {
    return pack_failure(exit_run_failure, "an exception of unknown type was thrown");
  }
}

// By its number in the world, as the launcher and the watchdog name it.
std::string name_of_this_rank() {
  int rank = 0;
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "MPI_Comm_rank");
  return fmt::format("rank {} on {}", rank, host_name());
}

// One failure for all: the first, with its rank and host unless every rank failed alike.
std::string summarize(std::span<const std::string> failures, std::span<const std::string> names) {
  const auto failed = [](const std::string& failure) { return !failure.empty(); };
  const auto first = std::ranges::find_if(failures, failed);
  if (std::ranges::count(failures, *first) == std::ssize(failures)) return *first;
  const auto rank = first - failures.begin();
  const auto others = std::ranges::count_if(failures, failed) - 1;
  return pack_failure(
      first->front(),
      fmt::format(
          "{}: {}{}", names[rank], first->substr(1),
          others > 0 ? fmt::format(" ({} failed too)", counted(others, "other rank")) : ""));
}

}  // namespace

std::string mpi_message(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  if (MPI_Error_string(code, text.data(), &length) != MPI_SUCCESS) {
    return fmt::format("MPI error {}", code);
  }
  return {text.data(), static_cast<size_t>(length)};
}

void check_mpi(int code, std::string_view call) {
  if (code != MPI_SUCCESS) throw RunError("{} failed: {}", call, mpi_message(code));
}

Communicator::Communicator(std::unique_ptr<Handle> handle) : handle_(std::move(handle)) {
  check_mpi(MPI_Comm_rank(handle_->comm, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(handle_->comm, &size_), "MPI_Comm_size");
  handle_->members = members_of(handle_->comm);
}

Communicator::Communicator(Communicator&& other) noexcept = default;

Communicator::~Communicator() {
  if (handle_ && handle_->comm != MPI_COMM_WORLD) MPI_Comm_free(&handle_->comm);
}

void Communicator::agree(const std::function<void()>& local_work) const {
  std::string failure = failure_of(local_work);
  if (Meeting(*this, Collective::agreement, failure.empty() ? 0 : 1).largest() == 0) return;

  const std::vector<std::string> failures = gather(failure);
  const std::vector<std::string> names = gather(name_of_this_rank());
  if (is_root()) failure = summarize(failures, names);
  broadcast(failure);
  throw_failure(failure);
}

std::string Communicator::agree_on_root(const std::function<std::string()>& work) const {
  std::string result;
  std::string failure;
  if (is_root()) failure = failure_of([&] { result = work(); });
  broadcast(failure);
  if (!failure.empty()) throw_failure(failure);
  broadcast(result);
  return result;
}

// MPI_Allreduce may round differently on different ranks, and branches are decided from these sums.
void Communicator::sum(std::span<double> values) const {
  const Meeting meeting(*this, Collective::sum);
  in_pieces(values, [&](double* data, int count) {
    check_mpi(MPI_Reduce(is_root() ? MPI_IN_PLACE : data, is_root() ? data : nullptr, count,
                         MPI_DOUBLE, MPI_SUM, 0, handle_->comm),
              "MPI_Reduce");
    check_mpi(MPI_Bcast(data, count, MPI_DOUBLE, 0, handle_->comm), "MPI_Bcast");
  });
}

std::vector<std::string> Communicator::gather(std::string_view bytes) const {
  const Meeting meeting(*this, Collective::gather);
  const std::vector<int64_t> sizes = sizes_of_all(*this, std::ssize(bytes));
  const std::string joined = gather_joined(*this, bytes, sizes);
  return is_root() ? cut_by(sizes, joined) : std::vector<std::string>();
}

std::vector<std::string> Communicator::all_gather(std::string_view bytes) const {
  const Meeting meeting(*this, Collective::all_gather);
  const std::vector<int64_t> sizes = sizes_of_all(*this, std::ssize(bytes));
  std::string joined = gather_joined(*this, bytes, sizes);
  broadcast_sized(*this, joined, total_of(sizes));
  return cut_by(sizes, joined);
}

void Communicator::broadcast(std::string& bytes) const {
  const Meeting meeting(*this, Collective::broadcast, is_root() ? std::ssize(bytes) : 0);
  broadcast_sized(*this, bytes, meeting.largest());
}

Communicator Communicator::split(int color, int key) const {
  agree([&] {
    if (color < 0) throw RunError("ranks cannot be split by the negative color {}", color);
  });
  const Meeting meeting(*this, Collective::split);
  auto part = std::make_unique<Handle>();
  check_mpi(MPI_Comm_split(handle_->comm, color, key, &part->comm), "MPI_Comm_split");
  return Communicator(std::move(part));
}

Communicator Communicator::split_by_node() const {
  const Meeting meeting(*this, Collective::split);
  auto node = std::make_unique<Handle>();
  check_mpi(
      MPI_Comm_split_type(handle_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node->comm),
      "MPI_Comm_split_type");
  return Communicator(std::move(node));
}

}  // namespace lockstep
