#include "lockstep/base/progress.hpp"

#include <algorithm>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

constexpr double seconds_between_redraws = 0.1;
constexpr double seconds_between_lines = 30;
constexpr int64_t bar_width = 24;

}  // namespace

Progress::Progress(Log& log, std::string label, int64_t total, int64_t done)
    : log_(log), label_(std::move(label)), total_(std::max<int64_t>(total, 1)), first_(done) {}

Progress::~Progress() { log_.status(""); }

void Progress::update(int64_t done) {
  heartbeat();
  const double now = clock_.seconds();
  const double gap = log_.is_terminal() ? seconds_between_redraws : seconds_between_lines;
  if (now - last_shown_ < gap) return;
  last_shown_ = now;
  const std::string figures =
      fmt::format("{}/{}, {} so far, {}", format_count(done), format_count(total_),
                  format_duration(now), time_left(done));
  if (log_.is_terminal()) {
    const int64_t filled = std::clamp<int64_t>(done * bar_width / total_, 0, bar_width);
    log_.status(
        fmt::format("{} [{:<{}}] {}", label_, std::string(filled, '#'), bar_width, figures));
  } else {
    log_.info("{}: {}", label_, figures);
  }
}

std::string Progress::time_left(int64_t done) const {
  if (done <= first_) return "time left unknown";
  const double each = clock_.seconds() / static_cast<double>(done - first_);
  return format_duration(each * static_cast<double>(std::max<int64_t>(total_ - done, 0))) + " left";
}

}  // namespace lockstep
