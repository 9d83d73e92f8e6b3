// What is known of each rank, whether that amounts to a stall, and how to say so.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/base/heartbeat.hpp"

namespace lockstep {

// Text that travels as part of a struct's bytes. What does not fit is cut off.
class ShortText {
 public:
  ShortText(std::string_view text = "") { text.copy(letters_.data(), letters_.size() - 1); }
  std::string_view view() const { return letters_.data(); }

 private:
  std::array<char, 48> letters_{};
};

// What a rank says of itself.
struct RankReport {
  ShortText phase;
  int64_t step = 0;
  ShortText assignment;
  ShortText awaited;  // Empty while it works.
  bool waits_for_peers = false;
  RankSet peers = no_ranks;
  double quiet = 0;      // Seconds since it last advanced.
  double allowance = 0;  // Of those, how many a wait under a deadline may take.
  bool has_failed = false;

  bool is_overdue(double timeout) const { return quiet >= timeout + allowance; }
  bool is_frozen(double timeout) const { return !waits_for_peers && is_overdue(timeout); }
};

struct RankState {
  int rank = 0;
  std::string host;
  RankReport report;
  double unheard = 0;   // The report's age in seconds.
  bool answers = true;  // It answered the last roll call.
};

struct Stall {
  std::string cause;             // One line, which begins with the rank at fault.
  std::string ranks;             // Lines about all of them.
  bool has_lost_a_host = false;  // No rank of some host answers.
};

// `states` holds every rank, in order. A job has stalled if for `timeout` seconds a rank has not
// been heard, or has neither advanced nor waited, or has waited only for ranks that wait too.
std::optional<Stall> find_stall(std::span<const RankState> states, double timeout);

// Sets of ranks that do the same thing in the same place, in the order of their first ranks.
std::vector<std::vector<RankState>> ranks_alike(std::span<const RankState> states);

// "rank 1 on node7"; "ranks 0, 2-7 on node7, node8".
std::string name_ranks(std::span<const RankState> states);
// "in training at step 41", "in evaluation at step 8 of trial 3".
std::string name_place(const RankReport& report);
// "rank 1 on node7 has made no progress for 300 s in training at step 41"
std::string describe_frozen(const RankState& state);
// "rank 1 on node7 has not answered for 300 s, and was last heard in training at step 41"
std::string describe_silent(std::span<const RankState> states);
// Indented lines, each after a line break: one a rank, or in a large job one for ranks that are
// alike.
std::string tabulate_ranks(std::span<const RankState> states);
// The same in one line, for the first few sets of ranks.
std::string summarize_ranks(std::span<const RankState> states);

}  // namespace lockstep
