#include <algorithm>
#include <limits>

#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/device/buffer.hpp"
#include "trials.hpp"

namespace lockstep {
namespace {

// Small whole numbers, so that the sum is exact in any order, and shows a piece that is misplaced.
float addend(int64_t index, int rank) { return static_cast<float>((index % 251) + (rank % 7)); }

void require_sums(std::span<const float> sums, int ranks) {
  float of_ranks = 0;
  for (int rank = 0; rank < ranks; ++rank) of_ranks += addend(0, rank);
  for (int64_t index = 0; index < std::ssize(sums); ++index) {
    const float expected = (addend(index, 0) * static_cast<float>(ranks)) + of_ranks;
    if (sums[index] != expected) {
      throw RunError("element {} is {}, not {}", index, sums[index], expected);
    }
  }
}

// The best of a few: the first one also opens the connections.
double seconds_to_all_reduce(const Worker& worker, int64_t count) {
  Stream& stream = worker.launcher.stream();
  std::vector<float> values;
  Buffer buffer;
  worker.ranks.agree([&] {
    values.resize(count);
    buffer = Buffer(stream, DType::f32, count, "doctor");
  });
  for (int64_t index = 0; index < count; ++index)
    values[index] = addend(index, worker.ranks.rank());
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 3; ++round) {
    stream.copy(host_view(values), buffer.tensor());
    stream.synchronize();
    wait_for_all(worker.ranks);
    const Stopwatch clock;
    worker.hand_over();
    worker.collectives.reduce_scatter(buffer.tensor());
    worker.collectives.all_gather(buffer.tensor());
    worker.wait();
    best = std::min(best, clock.seconds());
  }
  stream.copy(buffer.tensor(), host_view(values));
  stream.synchronize();
  worker.ranks.agree([&] { require_sums(values, worker.ranks.size()); });
  return best;
}

double median_seconds_to_sum_one_number(const Communicator& ranks) {
  std::vector<double> times(21);
  for (double& time : times) {
    const Stopwatch clock;
    wait_for_all(ranks);
    time = clock.seconds();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

void try_all_reduce(const Worker& worker, int64_t bytes, Log& log, Findings& findings) {
  if (worker.ranks.size() == 1) {
    log.info("all-reduce:  not tried on one rank");
    return;
  }
  try {
    const double seconds = seconds_to_all_reduce(worker, bytes / int64_t{sizeof(float)});
    const double latency = median_seconds_to_sum_one_number(worker.ranks);
    log.info("all-reduce:  {} at {}/s; one number in {:.0f} us", format_bytes(bytes),
             format_bytes(static_cast<int64_t>(static_cast<double>(bytes) / seconds)),
             latency * 1e6);
    if (latency > 2e-3) {
      findings.push_back({.text = "summing one number takes milliseconds, as when ranks take turns "
                                  "on a core; check their binding, and what else the nodes run"});
    }
  } catch (const AgreedError& error) {
    findings.push_back({true, fmt::format("the all-reduce failed: {}; if memory is not the cause, "
                                          "report the nodes to the site",
                                          error.what())});
  }
}

}  // namespace lockstep
