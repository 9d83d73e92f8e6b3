#include "lockstep/train/stopping.hpp"

#include <algorithm>
#include <array>

#include "lockstep/train/allocation.hpp"
#include "stop_request.hpp"

namespace lockstep {
namespace {

// A shared file system is not asked at every step.
constexpr double seconds_between_looks = 0.25;

}  // namespace

StopCheck::StopCheck(const RunContext& context, const TrainOptions& options)
    : ranks_(context.worker.ranks),
      options_(options.stop),
      stop_file_(fs::path(options_.folder.empty() ? options.output.output_dir : options_.folder) /
                 stop_file_name) {
  seconds_since_start();
  ranks_.agree_on_root([&] {
    if (const auto end = allocation_end()) {
      allocation_ends_ =
          std::chrono::duration<double>(*end - std::chrono::system_clock::now()).count();
    }
    // In a folder that runs share, another of them may just have been stopped.
    if (std::error_code ignored; options_.folder.empty()) {
      fs::remove(stop_file_.parent_path() / stopped_file_name, ignored);
    }
    return "";
  });
}

std::optional<std::string> StopCheck::reason() {
  const std::string mine = local_reason();
  std::array asking{mine.empty() ? 0.0 : 1.0};
  ranks_.sum(asking);
  if (asking[0] == 0) return std::nullopt;
  const std::vector<std::string> reasons = ranks_.all_gather(mine);
  return *std::ranges::find_if_not(reasons, &std::string::empty);
}

void StopCheck::note_progress() {
  if (!has_progressed_) longest_gap_ = 0;  // Start-up does not come again.
  has_progressed_ = true;
}

std::string StopCheck::local_reason() {
  const double now = clock_.seconds();
  longest_gap_ = std::max(longest_gap_, now - last_check_);
  last_check_ = now;
  if (ranks_.is_root() && now - last_look_ >= seconds_between_looks) {
    last_look_ = now;
    if (std::error_code ignored; fs::exists(stop_file_, ignored)) {
      fs::rename(stop_file_, stop_file_.parent_path() / stopped_file_name, ignored);
      return fmt::format("{} was found", stop_file_.string());
    }
  }
  if (stop_is_requested()) return fmt::format("rank {} got {}", ranks_.rank(), stop_request_name());
  // The next check may be as far off as any has been, and the save comes after it.
  return ranks_.is_root() && has_progressed_ ? reason_of_time(longest_gap_ + save_seconds_) : "";
}

std::string StopCheck::reason_of_time(double needed) const {
  if (options_.max_time > 0 && seconds_since_start() + needed >= options_.max_time) {
    return "--max_time is nearly used up";
  }
  if (allocation_ends_ && last_check_ + needed + options_.margin >= *allocation_ends_) {
    return fmt::format("the allocation ends in {:.0f} s", *allocation_ends_ - last_check_);
  }
  return "";
}

void stop_if_asked(const RunContext& context) {
  if (context.stop == nullptr) return;
  if (const std::optional<std::string> why = context.stop->reason()) throw Stopped(*why);
}

Stopped stopped(std::string_view where, std::string_view reason, const TrainOptions& options) {
  return Stopped(fmt::format(
      "stopped {}, because {}; the same command goes on from there{}", where, reason,
      options.output.overwrite_output_dir ? " after a requeue, or without --overwrite_output_dir"
                                          : ""));
}

}  // namespace lockstep
