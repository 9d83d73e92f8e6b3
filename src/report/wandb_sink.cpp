// An offline run is one file, which a resumed run writes again: it has one id and no step twice.
#include <set>

#include "growing_file.hpp"
#include "wandb_records.hpp"

namespace lockstep {
namespace {

class WandbSink final : public Sink {
 public:
  WandbSink(WandbSettings settings, RunDescription run, ArtifactStore artifacts)
      : settings_(std::move(settings)), run_(std::move(run)), artifacts_(std::move(artifacts)) {}

  void rewrite(Observations all) override {
    if (path_.empty()) path_ = make_wandb_run_folder(settings_);
    const double start_time =
        all.empty() ? unix_time_now()
                    : all.front().unix_time - total_seconds(all.front().phase_seconds);
    std::string bytes = framed_for_wandb(opening_records(settings_, run_, start_time), 0);
    for (int64_t row = 0; row < std::ssize(all); ++row) {
      bytes += framed_for_wandb(row_records(all[row], row), std::ssize(bytes));
      advance();
    }
    file_.emplace(GrowingFile::replacing(path_, bytes));
    fs::remove(wandb_synced_mark(path_));
    logged_.clear();
    take_artifacts(all);
  }

  void append_last(Observations all) override {
    append(row_records(all.back(), std::ssize(all) - 1));
  }

  // The final model waits for the end, so that its metadata have its scores.
  void take_artifacts(Observations all) override { log_artifacts(all, /*with_final=*/false); }

  void finish(Observations all, const RunEnding& ending) override {
    log_artifacts(all, /*with_final=*/true);
    append(closing_records(ending));
    file_->close();
    // A sync during the run has sent only a part.
    fs::remove(wandb_synced_mark(path_));
  }

 private:
  void append(const WandbRecords& records) {
    file_->append(framed_for_wandb(records, file_->size()));
  }

  void log_artifacts(Observations all, bool with_final) {
    for (Artifact& artifact : artifacts_.waiting()) {
      if ((artifact.is_final && !with_final) || !logged_.insert(artifact.label()).second) continue;
      artifacts_.add_digests(artifact, [&] {
        advance();
        return !is_hurried();
      });
      if (!artifact.has_digests()) continue;
      append({artifact_record(settings_, artifact, artifacts_.folder_of(artifact), all)});
    }
  }

  WandbSettings settings_;
  RunDescription run_;
  ArtifactStore artifacts_;
  fs::path path_;
  std::optional<GrowingFile> file_;
  std::set<std::string> logged_;
};

}  // namespace

std::unique_ptr<Sink> make_wandb_sink(WandbSettings settings, RunDescription run,
                                      ArtifactStore artifacts) {
  return std::make_unique<WandbSink>(std::move(settings), std::move(run), std::move(artifacts));
}

}  // namespace lockstep
