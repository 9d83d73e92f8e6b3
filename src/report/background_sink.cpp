#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/report/sink.hpp"

namespace lockstep {

class BackgroundSink::Worker {
 public:
  Worker(std::string name, std::unique_ptr<Sink> sink, std::vector<Observation> earlier)
      : name_(std::move(name)), sink_(std::move(sink)), all_(std::move(earlier)) {}

  void run() {
    attempt([&] { sink_->rewrite(all_); });
    while (const Task task = next_task()) task();
  }

  void add(const Observation& observation) {
    post([this, observation] {
      all_.push_back(observation);
      attempt([&] {
        fault_point("report");
        sink_->append_last(all_);
      });
    });
  }

  void announce_artifact() {
    post([this] { attempt([&] { sink_->take_artifacts(all_); }); });
  }

  void hurry() { sink_->hurry(); }

  void finish(const RunEnding& ending) {
    seen_advances_ = sink_->advances();
    silence_ = {};
    post([this, ending] {
      if (std::exchange(has_failed_, false)) attempt([&] { sink_->rewrite(all_); });
      attempt([&] { sink_->finish(all_, ending); });
    });
    close();
  }

  void close() { post(nullptr); }

  bool wait(double patience) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return has_ended_; })) {
      if (const int64_t now = sink_->advances(); now != std::exchange(seen_advances_, now)) {
        silence_ = {};
      }
      if (silence_.seconds() < patience) continue;
      warnings_.push_back(
          fmt::format("{} is left incomplete: writing it has hung for {} s", name_, patience));
      return false;
    }
    if (has_failed_) {
      warnings_.push_back(fmt::format("{} is left incomplete: {}", name_, failure_));
    }
    return !has_failed_;
  }

  std::vector<std::string> take_warnings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(warnings_, {});
  }

  bool has_ended() {
    const std::scoped_lock lock(mutex_);
    return has_ended_;
  }

 private:
  using Task = std::function<void()>;  // An empty one ends the thread.

  void post(Task task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    changed_.notify_all();
  }

  Task next_task() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !tasks_.empty(); });
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    has_ended_ = !task;
    if (has_ended_) changed_.notify_all();
    return task;
  }

  void attempt(const Task& call) {
    if (has_failed_) return;
    try {
      call();
      sink_->advance();
    } catch (const std::exception& error) {
      has_failed_ = true;
      const std::scoped_lock lock(mutex_);
      if (failure_.empty()) {
        warnings_.push_back(fmt::format("{} failed, and the run goes on: {}", name_, error.what()));
      }
      failure_ = error.what();
    }
  }

  std::string name_;
  // The job's own. They count from finish(), so sinks that hang together are waited for together.
  int64_t seen_advances_ = 0;
  Stopwatch silence_;
  // The thread's own, until it has ended.
  std::unique_ptr<Sink> sink_;
  std::vector<Observation> all_;
  bool has_failed_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::vector<std::string> warnings_;
  std::string failure_;
  bool has_ended_ = false;
};

BackgroundSink::BackgroundSink(std::string name, std::unique_ptr<Sink> sink,
                               std::vector<Observation> earlier)
    : worker_(std::make_shared<Worker>(std::move(name), std::move(sink), std::move(earlier))),
      thread_([worker = worker_] { worker->run(); }) {}

BackgroundSink::~BackgroundSink() {
  worker_->close();
  if (worker_->has_ended()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void BackgroundSink::add(const Observation& observation) { worker_->add(observation); }

void BackgroundSink::announce_artifact() { worker_->announce_artifact(); }

void BackgroundSink::hurry() { worker_->hurry(); }

void BackgroundSink::finish(const RunEnding& ending) { worker_->finish(ending); }

void BackgroundSink::print_warnings(Log& log) {
  for (const std::string& warning : worker_->take_warnings()) log.warn("{}", warning);
}

bool BackgroundSink::wait(Log& log, double patience) {
  const bool is_complete = worker_->wait(patience);
  print_warnings(log);
  return is_complete;
}

}  // namespace lockstep
