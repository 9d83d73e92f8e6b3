#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "lockstep/checkpoint/frozen_file.hpp"
#include "lockstep/checkpoint/inspect.hpp"
#include "lockstep/checkpoint/output_lock.hpp"
#include "lockstep/checkpoint/retention.hpp"
#include "samples.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

class Checkpoint : public ::testing::Test {
 protected:
  // The values depend on the step, and the optimizer's differ from the model's.
  SavedCheckpoint save(int64_t step, const std::string& run = "ours") {
    Sample model(tensors_, step);
    const Sample optimizer(tensors_, step + 1000);
    const Sample frozen(frozen_);
    DeviceStream::claim(model.parts);
    DeviceStream stream([&](const Tensor& /*piece*/) { while_writing_(); });
    return save_checkpoint(
        world(), stream, out_,
        {.run_id = run,
         .step = step,
         .model = model.parts,
         .optimizer = model_only_ ? std::nullopt : std::optional(optimizer.parts),
         .files = {{"trainer_state.json", R"({"global_step": 1})"},
                   {"config.json", R"({"layers": 2})"},
                   {"merges.txt", "a b\n"}},
         .frozen = frozen.parts});
  }

  fs::path at(int64_t step) const { return checkpoint_folder(out_, step); }
  std::optional<std::string> problem(int64_t step) const {
    return verify_checkpoint(world(), at(step));
  }

  void expect_only_checkpoint_4_after(const AgreedError& error, const std::string& cause) {
    EXPECT_THAT(error.what(), AllOf(HasSubstr((at(8) / "").string()), HasSubstr(cause)));
    EXPECT_EQ(error.exit_code(), exit_run_failure);
    EXPECT_THAT(names_in(out_), ElementsAre("checkpoint-4"));
    EXPECT_EQ(problem(4), std::nullopt);
  }

  SharedFolder folder_;
  fs::path out_ = folder_ / "out";
  std::vector<TensorInfo> tensors_ = odd_tensors();
  std::vector<TensorInfo> frozen_;
  bool model_only_ = false;
  std::function<void()> while_writing_ = [] {};
};

TEST_F(Checkpoint, FrozenWeightsAreStoredOnceForARunAndNeverTakenFromADamagedFile) {
  frozen_ = {{"table", {50, 7}}};
  const auto copies_shared = [&](int64_t step) {
    return fs::hard_link_count(at(step) / "frozen.h5");
  };
  for (const int64_t step : {1, 2, 3}) save(step);
  save(4, "theirs");
  EXPECT_EQ(copies_shared(3), 3);
  EXPECT_EQ(copies_shared(4), 1);
  on_root([&] { fs::remove_all(at(1)); });
  EXPECT_EQ(problem(2), std::nullopt);
  EXPECT_TRUE(holds_sample(*open_tensor_file(at(2) / "frozen.h5"), frozen_));
  EXPECT_EQ(open_checkpoint_weights(at(2))->tensors().size(), tensors_.size() + 1);

  on_root([&] { flip_byte(at(3) / "frozen.h5", -1); });
  EXPECT_THAT(problem(3), Optional(HasSubstr("'table' is damaged")));
  save(5);
  EXPECT_EQ(problem(5), std::nullopt);
  frozen_.push_back({"another table", {3}});
  save(6);
  EXPECT_TRUE(holds_sample(*open_tensor_file(at(6) / "frozen.h5"), frozen_));
  on_root([&] { fs::remove(at(6) / "frozen.h5"); });
  EXPECT_THAT(problem(6), Optional(HasSubstr("frozen.h5: the file is missing")));
  EXPECT_THAT(input_error_of([&] { open_checkpoint_weights(at(6)); }), HasSubstr("frozen.h5"));
}

TEST_F(Checkpoint, HoldsWhatWasSavedAndIsListedByStep) {
  EXPECT_THAT(list_checkpoints(out_), IsEmpty());
  EXPECT_EQ(save(9).folder, out_ / "checkpoint-9");
  model_only_ = true;
  save(10);
  on_root([&] {
    for (const char* name :
         {"checkpoint-11", "checkpoint-9-keep", "checkpoint-09", "checkpoint-"}) {
      make_folders(out_ / name);
    }
  });
  EXPECT_TRUE(holds_sample(*open_tensor_file(at(9) / "model.h5"), tensors_, 9));
  EXPECT_TRUE(holds_sample(*open_tensor_file(at(9) / "optimizer.h5"), tensors_, 1009));
  EXPECT_THAT(names_in(at(10)), ElementsAre("config.json", "lockstep_manifest.json", "merges.txt",
                                            "model.h5", "trainer_state.json"));
  EXPECT_EQ(problem(10), std::nullopt);
  std::vector<std::string> listed;
  for (const CheckpointEntry& entry : list_checkpoints(out_)) {
    listed.push_back(fmt::format("{} {} {} {}", entry.step, entry.run_id.value_or("?"),
                                 entry.has_optimizer, entry.written > 0));
  }
  EXPECT_THAT(listed, ElementsAre("9 ours true true", "10 ours false true", "11 ? false false"));
}

TEST_F(Checkpoint, AnOptimizerWithoutStateIsStillResumable) {
  save_checkpoint(world(), *make_host_stream(), out_,
                  {.run_id = "sgd", .step = 1, .optimizer = std::vector<TensorPart>()});
  EXPECT_TRUE(describe_checkpoint(at(1)).has_optimizer);
  EXPECT_EQ(problem(1), std::nullopt);
}

TEST_F(Checkpoint, DamageIsNamedAndTheNextSaveMendsIt) {
  const auto remove = [](const fs::path& file) { fs::remove(file); };
  const auto halve = [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); };
  const auto flip = [](const fs::path& file) { flip_byte(file, -4); };
  const auto swap = [&](const fs::path& file) {
    write_file(file, read_file(at(4) / file.filename()));
  };
  const std::vector<std::pair<std::string, std::function<void(const fs::path&)>>> damages{
      {"trainer_state.json", remove},
      {"trainer_state.json", flip},
      {"model.h5", remove},
      {"model.h5", halve},
      {"model.h5", flip},
      {"optimizer.h5", flip},
      {"optimizer.h5", swap},
      {"config.json", halve},
      {"lockstep_manifest.json", remove},
      {"lockstep_manifest.json", halve},
      {"lockstep_manifest.json", flip},
      {"config.json", remove}};
  save(4);
  for (const auto& damage : damages) {
    EXPECT_EQ(save(8).moved_aside, std::nullopt);
    EXPECT_EQ(problem(8), std::nullopt);
    on_root([&] { damage.second(at(8) / damage.first); });
    EXPECT_THAT(problem(8), Optional(HasSubstr(damage.first)));
    on_root(
        [&] { EXPECT_THAT(inspect(out_, false).problems, ElementsAre(HasSubstr(damage.first))); });
  }
  EXPECT_EQ(problem(4), std::nullopt);
  EXPECT_THAT(names_in(out_), ElementsAre("checkpoint-4", "checkpoint-8"));
}

TEST_F(Checkpoint, SurvivesADeletedOptimizerAndAnEditedConfig) {
  save(4);
  on_root([&] {
    fs::remove(at(4) / "optimizer.h5");
    write_file(at(4) / "config.json", R"({"layers": 2, "dropout": 0})");
  });
  EXPECT_EQ(problem(4), std::nullopt);
  EXPECT_FALSE(describe_checkpoint(at(4)).has_optimizer);
  EXPECT_THAT(edited_files(at(4)), ElementsAre("config.json"));
  const Inspection inspection = inspect(at(4), false);
  EXPECT_THAT(inspection.problems, IsEmpty());
  EXPECT_THAT(inspection.report, AllOf(HasSubstr("edited since"), HasSubstr("weights only")));
}

TEST_F(Checkpoint, AnotherRunsIsMovedAsideAndNeverDeleted) {
  on_root([&] {
    make_folders(at(4));
    write_file(at(4) / "optimizer.pt", "Trainer's");
  });
  EXPECT_EQ(save(4, "theirs").moved_aside, out_ / "other-run-checkpoint-4");
  EXPECT_EQ(save(4).moved_aside, out_ / "other-run-checkpoint-4.2");
  EXPECT_EQ(read_file(out_ / "other-run-checkpoint-4/optimizer.pt"), "Trainer's");
  EXPECT_EQ(describe_checkpoint(out_ / "other-run-checkpoint-4.2").run_id, "theirs");
  EXPECT_EQ(describe_checkpoint(at(4)).run_id, "ours");
}

TEST_F(Checkpoint, RetentionFollowsTheRunWhateverItsFolderIsCalled) {
  save(900, "theirs");
  save(5);
  on_root([&] {
    fs::rename(out_, folder_ / "moved");
    fs::create_directory_symlink("moved", folder_ / "link");
  });
  int64_t step = 5;
  for (const char* name : {"moved", "moved/", "./moved", "link"}) {
    out_ = folder_ / name;
    save(step += 5);
    on_root([&] { apply_retention(out_, {.run_id = "ours", .limit = 2, .best_step = 5}); });
  }
  EXPECT_THAT(names_in(out_), ElementsAre("checkpoint-25", "checkpoint-5", "checkpoint-900"));
}

TEST_F(Checkpoint, OldOnesLoseTheirOptimizerAndStillVerify) {
  save(1, "theirs");
  for (const int64_t step : {2, 4, 6, 8}) save(step);
  on_root([&] {
    fs::rename(at(2), folder_ / "archive");
    fs::create_directory_symlink(folder_ / "archive", at(2));
    const Retention rule{.run_id = "ours", .step = 6, .keep_optimizer_last = 1};
    EXPECT_THAT(drop_old_optimizer_state(out_, rule),
                ElementsAre(::testing::Field(&CheckpointEntry::step, 4)));
    EXPECT_THAT(drop_old_optimizer_state(out_, rule), IsEmpty());
  });
  for (const int64_t step : {1, 2, 4, 6, 8}) {
    EXPECT_EQ(fs::exists(at(step) / "optimizer.h5"), step != 4) << step;
    EXPECT_EQ(problem(step), std::nullopt);
  }
  EXPECT_TRUE(holds_sample(*open_tensor_file(at(4) / "model.h5"), tensors_, 4));
}

TEST_F(Checkpoint, FiftySavesWithASlowRankShowOnlyWholeCheckpoints) {
  tensors_ = {{"weight", {40}}};
  for (int64_t step = 1; step <= 50; ++step) {
    while_writing_ = [&] {
      if (step % world().size() != world().rank()) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(step % 17 == 0 ? 200 : 2));
      EXPECT_FALSE(fs::exists(at(step)));
    };
    save(step);
    EXPECT_TRUE(holds_sample(*open_tensor_file(at(step) / "model.h5"), tensors_, step));
    if (world().is_root()) apply_retention(out_, {.run_id = "ours", .step = step, .limit = 1});
  }
  barrier();
  EXPECT_THAT(names_in(out_), ElementsAre("checkpoint-50"));
  EXPECT_EQ(problem(50), std::nullopt);
}

TEST_F(Checkpoint, AFailureOnOneRankLeavesTheOldCheckpointOfThatStep) {
  save(4);
  while_writing_ = [] {
    if (world().rank() == world().size() - 1) throw RunError("the device was lost");
  };
  EXPECT_THAT(agreed_error_of([&] { save(4); }).what(), HasSubstr("the device was lost"));
  EXPECT_THAT(names_in(out_), ElementsAre("checkpoint-4"));
  EXPECT_EQ(problem(4), std::nullopt);
}

// On rank 0 the limit stops the reservation; on any other, a write in the middle of the save.
TEST_F(Checkpoint, AFileSizeLimitOnAnyRankFailsTheSaveCleanly) {
  save(4);
  tensors_ = {{"weight", {1 << 20}}};
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  for (int limited = 0; limited < world().size(); ++limited) {
    const rlimit low{.rlim_cur = 3 << 19, .rlim_max = usual.rlim_max};
    if (world().rank() == limited) setrlimit(RLIMIT_FSIZE, &low);
    const AgreedError error = agreed_error_of([&] { save(8); });
    setrlimit(RLIMIT_FSIZE, &usual);
    expect_only_checkpoint_4_after(error, "File too large");
  }
}

TEST_F(Checkpoint, AFullDiskFailsTheSaveCleanlyWhereverItStrikes) {
  // The root mounts a small disk that no other process has, and the ranks reach it through /proc.
  const std::string root = world().agree_on_root([&] {
    const bool mounted = unshare(CLONE_NEWNS) == 0 &&
                         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                         mount("test", folder_.path().c_str(), "tmpfs", 0, "size=256k") == 0;
    return mounted ? fmt::format("/proc/{}/root", getpid()) : "";
  });
  if (root.empty()) GTEST_SKIP() << "mounting is not permitted";
  out_ = root + out_.string();
  save(4);

  // Frees a page at a time, so that each file in turn is the one that does not fit.
  const fs::path ballast = out_.parent_path() / "ballast";
  on_root([&] {
    File::create(ballast).reserve(static_cast<int64_t>(fs::space(folder_.path()).available));
    EXPECT_EQ(OutputLock(out_).warning(), std::nullopt);
  });
  int failures = 0;
  for (; failures < 64; ++failures) {
    const AgreedError error = agreed_error_of([&] { save(8); });
    if (error.exit_code() == 0) break;
    expect_only_checkpoint_4_after(error, "No space left on device");
    on_root([&] { fs::resize_file(ballast, fs::file_size(ballast) - getpagesize()); });
  }
  EXPECT_GE(failures, 6);
  EXPECT_EQ(problem(8), std::nullopt);
  on_root([&] { umount2(folder_.path().c_str(), MNT_DETACH); });
}

TEST_F(Checkpoint, WhatAKilledJobLeftIsClearedOrRestored) {
  save(4);
  save(8);
  on_root([&] {
    fs::rename(at(4), out_ / ".checkpoint-4.lockstep-replaced");
    for (const char* name : {".checkpoint-4.lockstep-partial", ".checkpoint-8.lockstep-replaced",
                             ".checkpoint-2.lockstep-removed", ".git"}) {
      make_folders(out_ / name / "inside");
    }
    remove_stale_staging(out_);
  });
  EXPECT_THAT(names_in(out_), ElementsAre(".git", "checkpoint-4", "checkpoint-8"));
  EXPECT_EQ(problem(4), std::nullopt);
}

TEST_F(Checkpoint, InspectExplainsAndVerifiesAnOutputFolder) {
  save(4);
  const fs::path final_model = out_ / "model.safetensors";
  write_safetensors(world(), *make_host_stream(), final_model, Sample().parts);
  on_root([&] {
    const Inspection whole = inspect(out_, false);
    EXPECT_THAT(whole.problems, IsEmpty());
    EXPECT_THAT(
        whole.report,
        AllOf(HasSubstr("step 4 of run ours"), HasSubstr("for from_pretrained"),
              HasSubstr("without it, training cannot resume"), HasSubstr("6 tensors, 42 values"),
              ::testing::Not(HasSubstr("layer.0.weight"))));
    EXPECT_THAT(inspect(at(4) / "model.h5", true).report,
                ::testing::ContainsRegex(R"(f32 +\[5, 3\] +layer.0.weight)"));
    fs::resize_file(final_model, fs::file_size(final_model) - 1);
    EXPECT_THAT(inspect(out_, false).problems, ElementsAre(HasSubstr("model.safetensors")));
    EXPECT_THAT(input_error_of([&] { inspect(out_ / "absent", false); }), HasSubstr("no such"));
    EXPECT_THAT(input_error_of([&] { inspect(folder_.path(), false); }),
                HasSubstr("no checkpoint"));
  });
}

}  // namespace
}  // namespace lockstep::testing
