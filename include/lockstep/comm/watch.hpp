// The ranks' watch over each other, as one rank takes part in it. It has no thread and no clock.
//
// Every rank reports to two judges, the first rank and the last, and they acknowledge. A judge that
// suspects a stall calls the roll, and decides on the fresh answers. The last rank speaks only if
// the first does not answer. So a rank sends two small messages a period, however many there are.
#pragma once

#include <functional>
#include <vector>

#include "lockstep/comm/stall.hpp"

namespace lockstep {

struct Letter {
  enum class Kind : uint8_t { report, receipt, roll_call, answer, show, shown, ending };
  Kind kind = Kind::report;
  int from = 0;
  RankReport report;
};

// Carries letters between the ranks. Neither call waits, and a letter may be lost.
class Post {
 public:
  Post() = default;
  virtual ~Post() = default;
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;

  virtual void send(int to, const Letter& letter) = 0;
  virtual std::optional<Letter> receive() = 0;
};

struct WatchActions {
  // Ends the job. The cause is empty if another rank has given it, and the job is still there.
  std::function<void(const Stall&)> end;
  std::function<void(const std::string&)> show;
};

class Watch {
 public:
  // `hosts` has one name for each rank. Times are in seconds, on this rank's clock.
  Watch(int rank, const std::vector<std::string>& hosts, Post& post, WatchActions actions,
        double now);

  // To be called several times a second. `timeout` may be infinite.
  void tick(double now, const RankReport& mine, double timeout);

  // Has every rank's state shown, once for all the ranks that ask together.
  void ask_to_show();
  bool is_asking() const { return asked_at_.has_value(); }
  // The same, but only if a rank is missing. All ranks must call it.
  void look_for_missing();

  bool is_ending() const { return ending_since_.has_value(); }
  // Of all ranks on a judge; elsewhere only the rank's own is known.
  std::span<const RankState> states() const { return states_; }

 private:
  struct RollCall {
    double deadline = 0;
    std::vector<int> askers;
    bool looks_for_missing = false;
  };

  bool is_judge() const { return rank_ == 0 || rank_ == size_ - 1; }
  RankState& own_state() { return states_[is_judge() ? rank_ : 0]; }
  void send(int to, Letter::Kind kind);
  void send_to_judges(Letter::Kind kind);
  void send_to_all(Letter::Kind kind);
  void read(const Letter& letter);
  void judge(double timeout, double period);
  RollCall& call_roll(double seconds);
  void conclude(const RollCall& roll_call, double timeout);
  void end(const Stall& stall);

  int rank_;
  int size_;
  Post& post_;
  WatchActions actions_;
  std::vector<RankState> states_;
  double now_;
  double reported_at_;
  double judged_at_;
  double heard_judge_at_;
  std::optional<double> shown_at_;
  std::optional<double> asked_at_;
  std::optional<double> ending_since_;
  std::optional<RollCall> roll_call_;
  bool has_ended_ = false;
};

}  // namespace lockstep
