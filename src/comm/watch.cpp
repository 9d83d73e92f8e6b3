#include "lockstep/comm/watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace lockstep {
namespace {

// In seconds. A stall is announced within the timeout, a period and a roll call.
constexpr double longest_period = 2;
constexpr double roll_call_time = 1;
// A launcher that has lost a rank leaves the others about a second.
constexpr double hasty_roll_call_time = 0.5;
// After this long, a rank takes it that no judge is going to act.
constexpr double judges_time = roll_call_time + 2;
constexpr double launchers_time = 5;

}  // namespace

Watch::Watch(int rank, const std::vector<std::string>& hosts, Post& post, WatchActions actions,
             double now)
    : rank_(rank),
      size_(static_cast<int>(hosts.size())),
      post_(post),
      actions_(std::move(actions)),
      now_(now),
      reported_at_(now - longest_period),
      judged_at_(now),
      heard_judge_at_(now) {
  for (int other = 0; other < size_; ++other) {
    if (is_judge() || other == rank)
      states_.push_back({other, hosts[other], {.phase = {"start-up"}}});
  }
}

void Watch::tick(double now, const RankReport& mine, double timeout) {
  if (has_ended_) return;
  for (RankState& state : states_) state.unheard += now - now_;
  now_ = now;
  // Reported at once, since a rank that is stopped or killed is known by its last report.
  const bool is_new_phase = mine.phase.view() != own_state().report.phase.view();
  own_state().report = mine;
  own_state().unheard = 0;
  while (const std::optional<Letter> letter = post_.receive()) read(*letter);
  if (ending_since_) {
    if (now - *ending_since_ >= launchers_time) end({});
    return;
  }

  const double period = std::min(timeout / 10, longest_period);
  if (is_new_phase || now - reported_at_ >= period) {
    reported_at_ = now;
    send_to_judges(Letter::Kind::report);
  }
  if (asked_at_ && now - *asked_at_ >= judges_time) {
    asked_at_.reset();
    actions_.show("the state of this rank, since rank 0 does not answer:" +
                  tabulate_ranks({&own_state(), 1}));
  }
  if (is_judge()) {
    judge(timeout, period);
  } else if (now - heard_judge_at_ >= timeout + period + judges_time) {
    end({fmt::format("ranks 0 and {} have not answered rank {} for {:.0f} s: they are stopped, or "
                     "a link is down",
                     size_ - 1, rank_, now - heard_judge_at_),
         tabulate_ranks(states_), /*has_lost_a_host=*/true});
  }
}

void Watch::ask_to_show() {
  if (asked_at_) return;
  asked_at_ = now_;
  send_to_judges(Letter::Kind::show);
  if (is_judge()) read({Letter::Kind::show, rank_, own_state().report});
}

void Watch::look_for_missing() {
  if (is_judge() && !is_ending()) call_roll(hasty_roll_call_time).looks_for_missing = true;
}

void Watch::send(int to, Letter::Kind kind) {
  if (to != rank_) post_.send(to, {kind, rank_, own_state().report});
}

void Watch::send_to_judges(Letter::Kind kind) {
  send(0, kind);
  if (size_ > 1) send(size_ - 1, kind);
}

void Watch::send_to_all(Letter::Kind kind) {
  for (int rank = 0; rank < size_; ++rank) send(rank, kind);
}

void Watch::read(const Letter& letter) {
  if (is_judge()) {
    RankState& sender = states_[letter.from];
    sender.report = letter.report;
    sender.unheard = 0;
    if (!roll_call_ || letter.kind == Letter::Kind::answer) sender.answers = true;
  } else {
    heard_judge_at_ = now_;
  }
  switch (letter.kind) {
    case Letter::Kind::report:
      return send(letter.from, Letter::Kind::receipt);
    case Letter::Kind::roll_call:
      return send(letter.from, Letter::Kind::answer);
    case Letter::Kind::show:
      // A signal that the launcher passes on reaches the ranks one after another.
      if (shown_at_ && now_ - *shown_at_ < hasty_roll_call_time && !letter.report.has_failed) {
        if (letter.from == rank_) asked_at_.reset();
        return send(letter.from, Letter::Kind::shown);
      }
      return call_roll(roll_call_time).askers.push_back(letter.from);
    case Letter::Kind::shown:
      return asked_at_.reset();
    case Letter::Kind::ending:
      ending_since_ = ending_since_.value_or(now_);
      return;
    case Letter::Kind::receipt:
    case Letter::Kind::answer:
      return;
  }
}

void Watch::judge(double timeout, double period) {
  if (!roll_call_ && now_ - judged_at_ >= period / 4) {
    judged_at_ = now_;
    const auto is_overdue = [&](const RankState& state) {
      return state.unheard >= timeout + period;
    };
    if (std::ranges::any_of(states_, is_overdue) || find_stall(states_, timeout)) {
      call_roll(roll_call_time);
    }
  }
  if (roll_call_ &&
      (now_ >= roll_call_->deadline || std::ranges::all_of(states_, &RankState::answers))) {
    conclude(*std::exchange(roll_call_, std::nullopt), timeout);
  }
}

Watch::RollCall& Watch::call_roll(double seconds) {
  if (roll_call_) return *roll_call_;
  for (RankState& state : states_) state.answers = state.rank == rank_;
  send_to_all(Letter::Kind::roll_call);
  return roll_call_.emplace(RollCall{.deadline = now_ + seconds});
}

void Watch::conclude(const RollCall& roll_call, double timeout) {
  if (rank_ != 0 && states_[0].answers) return;
  if (const std::optional<Stall> stall = find_stall(states_, timeout)) {
    send_to_all(Letter::Kind::ending);
    return end(*stall);
  }
  std::vector<RankState> missing;
  std::ranges::copy_if(states_, std::back_inserter(missing), [](const RankState& state) {
    return !state.answers && !state.report.has_failed;
  });
  if (!roll_call.askers.empty()) {
    actions_.show("the state of the ranks:" + tabulate_ranks(states_));
    shown_at_ = now_;
    asked_at_.reset();
    for (const int asker : roll_call.askers) send(asker, Letter::Kind::shown);
  } else if (roll_call.looks_for_missing && !missing.empty()) {
    actions_.show(describe_silent(missing) + tabulate_ranks(states_));
  }
}

void Watch::end(const Stall& stall) {
  has_ended_ = true;
  ending_since_ = now_;
  actions_.end(stall);
}

}  // namespace lockstep
