// How long a checkpoint of roberta-base's size holds training, beside a plain write of its bytes.
// It writes in the working folder, and keeps one checkpoint, as --save_total_limit 1 does.
#include <benchmark/benchmark.h>

#include <thread>

#include "lockstep/base/progress.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/checkpoint/background_saver.hpp"
#include "lockstep/checkpoint/retention.hpp"
#include "lockstep/comm/mpi_runtime.hpp"

namespace lockstep {
namespace {

constexpr int64_t weights = 124'056'578;
constexpr int64_t tensors = 199;
constexpr int64_t values_saved = 3 * weights;  // With Adam's two moments.

class Saving {
 public:
  explicit Saving(const Communicator& ranks) : ranks_(ranks), values_(values_saved) {
    const RandomKey key(1);
    for (int64_t i = 0; i < values_saved; ++i) values_[i] = static_cast<float>(key.bits(i));
    const Tensor all{values_.data(), DType::f32, Space::host, 1, values_saved};
    std::vector<TensorPart>& optimizer = contents_.optimizer.emplace();
    for (int i = 0; i < 3 * tensors; ++i) {
      const Range range = shard_of(values_saved, i, 3 * tensors);
      (i < tensors ? contents_.model : optimizer)
          .push_back({{std::to_string(i), {range.size()}, DType::f32}, 0, all.slice(range)});
    }
    make_folders(folder_);
  }
  ~Saving() { fs::remove_all(folder_); }
  Saving(const Saving&) = delete;
  Saving& operator=(const Saving&) = delete;

  double plain_write() {
    constexpr int64_t piece = 1 << 20;
    const Stopwatch clock;
    File file = File::create(folder_ / "plain");
    for (int64_t at = 0; at < values_saved; at += piece) {
      file.write_at(4 * at, &values_[at], 4 * std::min(piece, values_saved - at));
    }
    file.sync_and_close();
    const double seconds = clock.seconds();
    fs::remove(folder_ / "plain");
    return seconds;
  }

  double blocking_save() {
    ++contents_.step;
    const Stopwatch clock;
    save_checkpoint(ranks_, *stream_, folder_, contents_);
    return clock.seconds();
  }

  // The copy, and the publication once the thread is done.
  double background_hold() {
    if (!saver_) saver_.emplace(ranks_, contents_);
    ++contents_.step;
    const Stopwatch copying;
    saver_->begin(*stream_, folder_, contents_);
    const double copy = copying.seconds();
    while (!saver_->is_written()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const Stopwatch publishing;
    saver_->finish();
    return copy + publishing.seconds();
  }

  double rotation() {
    const Stopwatch clock;
    apply_retention(folder_, {.run_id = contents_.run_id, .limit = 1});
    return clock.seconds();
  }

 private:
  const Communicator& ranks_;
  std::vector<float> values_;
  fs::path folder_ = "checkpoint-benchmark";
  std::unique_ptr<Stream> stream_ = make_host_stream();
  CheckpointContents contents_{.run_id = "benchmark"};
  std::optional<BackgroundSaver> saver_;
};

// In turns, since a disk's speed drifts.
void save_in_turns(benchmark::State& state, Saving& saving) {
  while (state.KeepRunning()) {
    const double plain = saving.plain_write();
    const double blocking = saving.blocking_save();
    saving.rotation();
    const double hold = saving.background_hold();
    state.counters = {{"plain_write_s", plain},
                      {"blocking_s", blocking},
                      {"background_hold_s", hold},
                      {"rotation_s", saving.rotation()}};
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const lockstep::MpiRuntime mpi;
  const lockstep::Communicator ranks = mpi.world();
  benchmark::Initialize(&argc, argv);
  lockstep::Saving saving(ranks);
  benchmark::RegisterBenchmark(
      "save", [&](benchmark::State& state) { lockstep::save_in_turns(state, saving); })
      ->Iterations(1)
      ->Repetitions(5)
      ->Unit(benchmark::kSecond);
  benchmark::RunSpecifiedBenchmarks();
}
