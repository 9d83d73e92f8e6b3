// The sentences of stall.hpp.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "lockstep/base/wording.hpp"
#include "lockstep/comm/stall.hpp"

namespace lockstep {
namespace {

constexpr size_t most_rows = 16;
constexpr size_t most_names = 6;
constexpr double notable_quiet = 2;  // In seconds.

std::string name_conduct(const RankState& state) {
  const RankReport& report = state.report;
  if (!state.answers) return "not answering";
  if (report.has_failed) return "failed";
  if (!report.awaited.view().empty()) return fmt::format("waiting for {}", report.awaited.view());
  return report.quiet < notable_quiet ? "working" : "making no progress";
}

std::string describe_alike(std::span<const RankState> states) {
  const RankState& first = states.front();
  const double seconds = first.answers ? first.report.quiet : first.unheard;
  return fmt::format("{}: {} {}{}", name_ranks(states), name_conduct(first),
                     name_place(first.report),
                     seconds < notable_quiet ? "" : fmt::format(" ({:.0f} s)", seconds));
}

}  // namespace

std::vector<std::vector<RankState>> ranks_alike(std::span<const RankState> states) {
  std::vector<std::vector<RankState>> sets;
  std::map<std::string, size_t> places;
  for (const RankState& state : states) {
    const auto [place, is_new] =
        places.emplace(name_conduct(state) + name_place(state.report), sets.size());
    if (is_new) sets.emplace_back();
    sets[place->second].push_back(state);
  }
  return sets;
}

std::string name_ranks(std::span<const RankState> states) {
  std::vector<std::string> runs;
  std::vector<std::string> hosts;
  std::set<std::string_view> seen;
  for (size_t i = 0, first = 0; i < states.size(); ++i) {
    const int rank = states[i].rank;
    if (seen.insert(states[i].host).second) hosts.push_back(states[i].host);
    if (i + 1 < states.size() && states[i + 1].rank == rank + 1) continue;
    runs.push_back(first == i ? std::to_string(rank)
                              : fmt::format("{}-{}", states[first].rank, rank));
    first = i + 1;
  }
  return fmt::format("{} {} on {}", states.size() == 1 ? "rank" : "ranks", join(runs, most_names),
                     join(hosts, most_names));
}

std::string name_place(const RankReport& report) {
  const std::string_view assignment = report.assignment.view();
  return fmt::format("in {} at step {}{}{}", report.phase.view(), report.step,
                     assignment.empty() ? "" : " of ", assignment);
}

std::string describe_frozen(const RankState& state) {
  const std::string_view awaited = state.report.awaited.view();
  return fmt::format("{} has made no progress for {:.0f} s {}{}{}", name_ranks({&state, 1}),
                     state.report.quiet, name_place(state.report),
                     awaited.empty() ? "" : ", waiting for ", awaited);
}

std::string describe_silent(std::span<const RankState> states) {
  const RankState& first = states.front();
  const bool one = states.size() == 1;
  return fmt::format("{} {} not answered for {:.0f} s, and {} last heard {}", name_ranks(states),
                     one ? "has" : "have", first.unheard,
                     one ? "was" : fmt::format("rank {} was", first.rank),
                     name_place(first.report));
}

std::string tabulate_ranks(std::span<const RankState> states) {
  std::string table;
  if (states.size() <= most_rows) {
    for (const RankState& state : states) table += "\n  " + describe_alike({&state, 1});
  } else {
    for (const auto& alike : ranks_alike(states)) table += "\n  " + describe_alike(alike);
  }
  return table;
}

std::string summarize_ranks(std::span<const RankState> states) {
  constexpr size_t most_sets = 3;
  const auto sets = ranks_alike(states);
  std::string line;
  for (size_t i = 0; i < std::min(sets.size(), most_sets); ++i) {
    line += (i == 0 ? "" : "; ") + describe_alike(sets[i]);
  }
  return sets.size() > most_sets ? line + "; and others" : line;
}

}  // namespace lockstep
