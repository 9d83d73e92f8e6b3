#include "lockstep/comm/watchdog.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

namespace lockstep {
namespace {

// A tick counts for at most this many seconds, so that a job whose ranks were all suspended, as a
// scheduler or Ctrl-Z does it, goes on when it is continued.
constexpr double longest_tick = 0.5;
// For how many seconds a rank leaves the verdict on itself to the judges, who know more.
constexpr double deference = 4;
// With less of a processor than these, the main thread or all the threads are only polling.
constexpr double busy_main_share = 0.01;
constexpr double busy_process_share = 0.25;

clockid_t processor_clock_of_this_thread() {
  clockid_t clock = CLOCK_PROCESS_CPUTIME_ID;
  pthread_getcpuclockid(pthread_self(), &clock);
  return clock;
}

// Since the reading in `last`, which it replaces.
double seconds_used(clockid_t clock, double& last) {
  timespec time{};
  clock_gettime(clock, &time);
  const double now = static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
  return now - std::exchange(last, now);
}

}  // namespace

Watchdog::Watchdog(Activity& activity, WatchdogOptions options)
    : activity_(activity),
      options_(std::move(options)),
      processor_clock_(processor_clock_of_this_thread()),
      timeout_(options_.timeout),
      rank_(options_.rank) {
  activity.main_thread = std::this_thread::get_id();
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    repeat(stop, [this](double elapsed) { tick(elapsed); });
  });
  guard_ = std::jthread([this](const std::stop_token& stop) {
    repeat(stop, [this](double elapsed) { guard_ticks(elapsed); });
  });
}

void Watchdog::connect(int rank, const std::vector<std::string>& hosts, Post& post) {
  const std::scoped_lock lock(mutex_);
  rank_ = rank;
  watch_.emplace(rank, hosts, post,
                 WatchActions{[this](const Stall& stall) { end(stall); }, options_.actions.show},
                 now_);
}

void Watchdog::disconnect() {
  const std::scoped_lock lock(mutex_);
  watch_.reset();
}

void Watchdog::report_failure() noexcept {
  has_failed_ = true;
  has_shown_ = false;
  is_asked_ = true;
  constexpr timespec pause{.tv_nsec = 10'000'000};
  for (int pauses = 0; pauses < 200 && (is_asked_ || !has_shown_); ++pauses) {
    nanosleep(&pause, nullptr);
  }
}

void Watchdog::repeat(const std::stop_token& stop,
                      const std::function<void(double)>& action) const {
  using Seconds = std::chrono::duration<double>;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  auto last = std::chrono::steady_clock::now();
  while (!stopped.wait_for(lock, stop, Seconds(options_.seconds_between_ticks),
                           [&] { return stop.stop_requested(); })) {
    const auto now = std::chrono::steady_clock::now();
    try {
      action(std::min(Seconds(now - last).count(), longest_tick));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Memory may be back by the next tick. If ticks go on failing, the guard ends the job.
    }
    last = now;
  }
}

void Watchdog::tick(double elapsed) {
  const std::scoped_lock lock(mutex_);
  now_ += elapsed;
  quiet_ = has_advanced(activity_.engagement(), elapsed) ? 0 : quiet_ + elapsed;
  const bool is_asked = is_asked_;  // Read first: a failure is marked before it asks.
  const RankState mine = own_state(quiet_);
  if (watch_) {
    watch_->tick(now_, mine.report, limit());
    if (watch_->is_ending()) is_ending_ = true;
    if (is_asked) watch_->ask_to_show();
    if (looks_for_missing_.exchange(false)) watch_->look_for_missing();
  } else if (is_asked && !has_failed_) {
    options_.actions.show("the state of this rank:" + tabulate_ranks({&mine, 1}));
  }
  has_shown_ = !watch_ || !watch_->is_asking();
  if (is_asked) is_asked_ = false;

  if (!is_ending_ && mine.report.is_frozen(limit() + (watch_ ? deference : 0))) {
    end({describe_frozen(mine)});
  }
  unprinted_ = activity_.take_line() ? 0 : unprinted_ + elapsed;
  if (unprinted_ >= options_.seconds_between_lines && rank_ == 0 && options_.keep_company) {
    unprinted_ = 0;
    options_.keep_company("still running: " +
                          summarize_ranks(watch_ ? watch_->states() : std::span(&mine, 1)));
  }
  has_ticked_ = true;
}

// A tick blocks if the main thread froze while it held a lock of MPI's or of the output's.
void Watchdog::guard_ticks(double elapsed) {
  unticked_ = has_ticked_.exchange(false) ? 0 : unticked_ + elapsed;
  if (unticked_ < limit() + deference || is_ending_) return;
  RankState mine = own_state(0);
  mine.report.quiet = unticked_;
  end({describe_frozen(mine) + ", and its watchdog is blocked as well"});
}

bool Watchdog::has_advanced(const Engagement::State& engagement, double elapsed) {
  const bool main_is_busy = seconds_used(processor_clock_, main_time_) > busy_main_share * elapsed;
  const bool process_is_busy =
      seconds_used(CLOCK_PROCESS_CPUTIME_ID, process_time_) > busy_process_share * elapsed;
  return activity_.take_beat() ||
         (engagement.kind == Engagement::Kind::computing && (main_is_busy || process_is_busy));
}

RankState Watchdog::own_state(double quiet) const {
  const Engagement::State engagement = activity_.engagement();
  return {.rank = rank_,
          .host = options_.host,
          .report = {.phase = {activity_.phase.name.load()},
                     .step = activity_.phase.step,
                     .assignment = {activity_.assignment()},
                     .awaited = {engagement.what},
                     .waits_for_peers = engagement.kind == Engagement::Kind::waiting,
                     .peers = engagement.peers,
                     // A wait that has ended since `quiet` was measured left a beat.
                     .quiet = activity_.has_beaten() ? 0 : quiet,
                     .allowance = engagement.seconds,
                     .has_failed = has_failed_}};
}

double Watchdog::limit() const {
  const double seconds = timeout_;
  return seconds > 0 ? seconds : std::numeric_limits<double>::infinity();
}

void Watchdog::end(const Stall& stall) {
  is_ending_ = true;
  options_.actions.end(stall);
}

}  // namespace lockstep
