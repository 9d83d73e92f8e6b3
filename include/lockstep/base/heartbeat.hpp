// How work tells the watchdog that it is moving, or what it waits for.
//
// A rank that gives no sign for --stall_timeout is taken to be frozen, and the job is ended. File,
// Progress, Log, every kernel launch and every collective give signs already.
#pragma once

#include <climits>
#include <compare>
#include <string_view>

namespace lockstep {

// Work that will come to an end has moved on: a row was read, an image decoded, a piece written.
// Any thread may call it, for the cost of a load. A thread that can go on for ever, as one that
// retries an upload does, must not: it would hide a frozen main thread.
void heartbeat() noexcept;

// Names what this rank is part of, such as "trial 3", in the watchdog's messages. Empty for none.
void name_assignment(std::string_view name);

// Ranks of the world: first, first + stride, ... up to last. By default, all of them.
struct RankSet {
  int first = 0;
  int stride = 1;
  int last = INT_MAX;
  auto operator<=>(const RankSet&) const = default;
};

inline constexpr RankSet no_ranks{.last = -1};

// What the main thread is in the middle of, for as long as the object lives. The innermost one
// holds, and on other threads they do nothing. `what` must be a string literal.
class Engagement {
 public:
  enum class Kind : char { working, computing, waiting, under_deadline };
  struct State {
    Kind kind = Kind::working;
    const char* what = "";
    RankSet peers = no_ranks;
    double seconds = 0;
  };

  ~Engagement();
  Engagement(const Engagement&) = delete;
  Engagement& operator=(const Engagement&) = delete;

 protected:
  explicit Engagement(const State& state);

 private:
  State outer_;
};

// Waits for other ranks, for as long as one of `peers` advances, or waits for a rank that does.
// `what` follows "waiting for": "the other trials".
struct Waiting : Engagement {
  explicit Waiting(const char* what, RankSet peers = {})
      : Engagement({.kind = Kind::waiting, .what = what, .peers = peers}) {}
};

// Waits for something that ends by itself within `seconds`; silence counts only from then on.
struct WaitingUnderDeadline : Engagement {
  WaitingUnderDeadline(const char* what, double seconds)
      : Engagement({.kind = Kind::under_deadline, .what = what, .seconds = seconds}) {}
};

// Finite work on the CPU that has no place for a heartbeat, such as one call of a library: the
// thread's use of the processor counts as progress. Never around code that spins while it waits.
struct Computing : Engagement {
  Computing() : Engagement({.kind = Kind::computing}) {}
};

}  // namespace lockstep
