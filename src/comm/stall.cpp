#include "lockstep/comm/stall.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

namespace lockstep {
namespace {

template <class Test>
std::vector<RankState> ranks_where(std::span<const RankState> states, Test test) {
  std::vector<RankState> chosen;
  std::ranges::copy_if(states, std::back_inserter(chosen), test);
  return chosen;
}

bool has_lost_a_host(std::span<const RankState> states) {
  std::set<std::string_view> reached;
  for (const RankState& state : states) {
    if (state.answers) reached.insert(state.host);
  }
  return std::ranges::any_of(states,
                             [&](const RankState& state) { return !reached.contains(state.host); });
}

// A wait is in order if a rank that it is for advances, or is itself in a wait that is in order.
// So a trial of a sweep can be found stuck while the others go on.
std::vector<RankState> ranks_waiting_in_vain(std::span<const RankState> states, double timeout) {
  std::vector<bool> hopeful(states.size());
  std::map<RankSet, std::vector<int>> waiters;
  for (const RankState& state : states) {
    hopeful[state.rank] = !state.report.is_overdue(timeout) || !state.answers;
    if (!hopeful[state.rank]) waiters[state.report.peers].push_back(state.rank);
  }
  const auto relieve = [&](const auto& entry) {
    const auto& [peers, ranks] = entry;
    const int last = std::min(peers.last, static_cast<int>(states.size()) - 1);
    for (int peer = std::max(peers.first, 0); peer <= last; peer += std::max(peers.stride, 1)) {
      if (!hopeful[peer]) continue;
      for (const int rank : ranks) hopeful[rank] = true;
      return true;
    }
    return false;
  };
  while (std::erase_if(waiters, relieve) > 0) {
  }
  return ranks_where(states, [&](const RankState& state) { return !hopeful[state.rank]; });
}

// The fewest ranks that are alike are the likeliest to have gone astray; rank 0 wins a tie.
std::string describe_deadlock(std::span<const RankState> stuck, double timeout) {
  const auto sets = ranks_alike(stuck);
  const std::vector<RankState>& odd =
      *std::ranges::min_element(sets.rbegin(), sets.rend(), {}, &std::vector<RankState>::size);
  const RankReport& report = odd.front().report;
  return fmt::format("{} waited over {} s for {} {}, and {}", name_ranks(odd), timeout,
                     report.awaited.view(), name_place(report),
                     sets.size() > 1 ? "the others wait elsewhere: the ranks are in different "
                                       "collectives"
                                     : "no other rank holds that up: a device or the network does");
}

}  // namespace

std::optional<Stall> find_stall(std::span<const RankState> states, double timeout) {
  const auto silent = ranks_where(
      states, [&](const RankState& state) { return !state.answers && state.unheard >= timeout; });
  if (!silent.empty()) {
    const bool lost = has_lost_a_host(states);
    return Stall{
        describe_silent(silent) + (lost ? ": the process is stopped, or its host or link is down"
                                        : ": the process is stopped or gone"),
        tabulate_ranks(states), lost};
  }
  const auto frozen = std::ranges::find_if(
      states, [&](const RankState& state) { return state.report.is_frozen(timeout); });
  if (frozen != states.end()) return Stall{describe_frozen(*frozen), tabulate_ranks(states)};
  const auto stuck = ranks_waiting_in_vain(states, timeout);
  if (stuck.empty()) return std::nullopt;
  return Stall{describe_deadlock(stuck, timeout), tabulate_ranks(states)};
}

}  // namespace lockstep
