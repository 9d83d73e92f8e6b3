#include "lockstep/base/activity.hpp"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

bool is_main_thread() { return this_ranks_activity().main_thread == std::this_thread::get_id(); }

bool& is_ignored_thread() {
  static constinit thread_local bool is_ignored = false;
  return is_ignored;
}

}  // namespace

RankSet covering(RankSet left, RankSet right) {
  if (left.last < left.first) return right;
  if (right.last < right.first) return left;
  const auto gap = [](RankSet set) { return set.first == set.last ? 0 : set.stride; };
  const int stride = std::gcd(std::gcd(gap(left), gap(right)), left.first - right.first);
  return {std::min(left.first, right.first), std::max(stride, 1), std::max(left.last, right.last)};
}

void Activity::engage(const Engagement::State& state) noexcept {
  beat();
  kind_ = state.kind;
  what_ = state.what;
  peers_[0] = state.peers.first;
  peers_[1] = state.peers.stride;
  peers_[2] = state.peers.last;
  seconds_ = state.seconds;
}

Engagement::State Activity::engagement() const noexcept {
  return {kind_, what_, {peers_[0], peers_[1], peers_[2]}, seconds_};
}

void Activity::assign(std::string_view name) noexcept {
  for (size_t i = 0; i < assignment_.size(); ++i) assignment_[i] = i < name.size() ? name[i] : '\0';
}

std::string Activity::assignment() const {
  std::string name(assignment_.begin(), assignment_.end());
  name.resize(std::min(name.size(), name.find('\0')));
  return name;
}

Activity& this_ranks_activity() noexcept {
  static Activity activity;
  return activity;
}

Phase& this_ranks_phase() { return this_ranks_activity().phase; }

void heartbeat() noexcept {
  if (!is_ignored_thread()) this_ranks_activity().beat();
}

void ignore_this_threads_heartbeats() noexcept { is_ignored_thread() = true; }

void name_assignment(std::string_view name) { this_ranks_activity().assign(name); }

Engagement::Engagement(const State& state) : outer_(this_ranks_activity().engagement()) {
  if (is_main_thread()) this_ranks_activity().engage(state);
}

Engagement::~Engagement() {
  if (is_main_thread()) this_ranks_activity().engage(outer_);
}

}  // namespace lockstep
