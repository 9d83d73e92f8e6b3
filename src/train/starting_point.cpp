#include "lockstep/train/starting_point.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <sstream>

#include "agreement.hpp"
#include "best_checkpoint.hpp"
#include "layout_choice.hpp"
#include "lockstep/base/environment.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/tuning.hpp"
#include "lockstep/train/allocation.hpp"
#include "lockstep/train/seeds.hpp"
#include "lockstep/train/timetable.hpp"
#include "run_settings.hpp"
#include "translator_inputs.hpp"

namespace lockstep {
namespace {

using Kind = StartingPoint::Kind;

bool is_trainers(const CheckpointEntry& entry) {
  return !entry.run_id && fs::exists(entry.folder / "training_args.bin");
}

// In any of the forms that transformers saves.
bool holds_a_model(const fs::path& folder) {
  const std::array<std::string_view, 6> names{safetensors_name,     safetensors_index_name,
                                              adapter_weights_name, "adapter_model.bin",
                                              "pytorch_model.bin",  "pytorch_model.bin.index.json"};
  return std::ranges::any_of(names, [&](auto name) { return fs::exists(folder / name); });
}

std::string origin(const std::string& run_id, const fs::path& checkpoint) {
  // Appending "" ends the path with a separator, whether or not it had one.
  return run_id + " " + (fs::weakly_canonical(fs::absolute(checkpoint)) / "").string();
}

// The checkpoint may since have been rotated away.
bool was_resumed_from(const RunState& state, const fs::path& checkpoint) {
  if (!fs::exists(checkpoint)) return state.resumed_from.ends_with(origin("", checkpoint));
  return state.resumed_from ==
         origin(describe_checkpoint(checkpoint).run_id.value_or(""), checkpoint);
}

// Only the root looks at the folder, since other nodes may see it late; all ranks read the state.
class Finder {
 public:
  Finder(const RunContext& context, const TrainOptions& options, const Inputs& inputs)
      : context_(context),
        ranks_(context.worker.ranks),
        log_(context.log),
        options_(options),
        output_(options.output.output_dir),
        data_(*inputs.train),
        best_metric_(inputs.best_metric) {
    fresh_.batch_per_rank =
        options.batches.per_device_train_batch_size * options.batches.gradient_accumulation_steps;
    fresh_.global_batch = fresh_.batch_per_rank * asked_replicas(options, ranks_.size());
    fresh_.run_id = ranks_.agree_on_root([] {
      std::random_device entropy;
      return fmt::format("{:08x}{:08x}", entropy(), entropy());
    });
    fresh_.settings = settings_of(ranks_, options, inputs);
    if (inputs.translator) {
      fresh_.step = fresh_.logged_step = fresh_.inherited_updates = inputs.translator->first_step;
    }
    fresh_.job_id = ranks_.agree_on_root([] { return environment_text("SLURM_JOB_ID"); });
  }

  StartingPoint find() {
    const std::string& asked = options_.output.resume_from_checkpoint;
    const bool names_one = !asked.empty() && asked != "latest";
    const bool overwrites = options_.output.overwrite_output_dir && asked != "latest";
    if (names_one || overwrites) {
      // These flags say how to begin. They must not undo what the same command has done since.
      if (!overwrites || on_root(was_requeued)) {
        if (auto own = latest([&](const RunState& state, const fs::path&) {
              return is_this_commands(state, overwrites);
            })) {
          return *own;
        }
      }
      return names_one ? resume_named(asked) : StartingPoint{.state = fresh_};
    }

    if (auto found = latest([&](const RunState& state, const fs::path& folder) {
          if (asked.empty()) require_same_run(state, folder);
          return true;
        })) {
      return *found;
    }
    require_nothing_to_lose();
    return {.state = fresh_};
  }

 private:
  // The finished run or the newest sound checkpoint in the output folder, if `accept` takes it.
  std::optional<StartingPoint> latest(
      const std::function<bool(const RunState&, const fs::path&)>& accept) {
    if (holds_finished_run()) {
      const RunState state = read_state(output_);
      if (!accept(state, output_)) return std::nullopt;
      if (state.step >= total_steps(state) || state.is_out_of_patience(options_.best)) {
        return StartingPoint{Kind::finished, output_, state};
      }
      finished_run_id_ = state.run_id;
    }
    for (const fs::path& folder : resumable_checkpoints()) {
      if (const auto problem = verify_checkpoint(ranks_, folder)) {
        log_.warn("{} is damaged, and is passed over: {}", folder.string(), *problem);
        continue;
      }
      RunState state = read_state(folder);
      if (!accept(state, folder)) return std::nullopt;
      return resume(folder, std::move(state));
    }
    return std::nullopt;
  }

  // With `overwrites`, what an earlier job left is to be replaced, whatever its flags were.
  bool is_this_commands(const RunState& state, bool overwrites) const {
    if (overwrites && state.job_id != fresh_.job_id && !state.job_id.empty()) return false;
    if (!changes_since(state).empty()) return false;
    const std::string& asked = options_.output.resume_from_checkpoint;
    return asked.empty() ? state.resumed_from.empty()
                         : on_root([&] { return was_resumed_from(state, asked); });
  }

  int64_t total_steps(const RunState& state) const {
    int64_t total = 0;
    ranks_.agree([&] {
      total =
          Timetable(options_.batches, data_, state.global_batch, order_key(options_)).total_steps();
    });
    return total;
  }

  RunState read_state(const fs::path& folder) const {
    RunState state;
    ranks_.agree([&] { state = read_run_state(folder); });
    require_same(ranks_, "what they read from " + folder.string(), engine_state_text(state, {}));
    return state;
  }

  // On the root: the checkpoints of the run that wrote here last, and those of no known run.
  std::vector<CheckpointEntry> latest_runs_checkpoints() const {
    std::vector<CheckpointEntry> entries = list_checkpoints(output_);
    if (entries.empty()) return entries;
    const auto latest = finished_run_id_
                            ? finished_run_id_
                            : std::ranges::max(entries, {}, &CheckpointEntry::written).run_id;
    std::erase_if(entries,
                  [&](const auto& entry) { return entry.run_id && entry.run_id != latest; });
    return entries;
  }

  bool on_root(const std::function<bool()>& question) const {
    return !ranks_.agree_on_root([&] { return question() ? "yes" : ""; }).empty();
  }

  // A run removes the state file when it starts, and writes it after its final model.
  bool holds_finished_run() const {
    return on_root([&] {
      return fs::exists(output_ / engine_state_file_name) &&
             (fs::exists(output_ / final_model_file_name) ||
              fs::exists(output_ / adapter_weights_name));
    });
  }

  // Newest first. One with no manifest is listed so that its damage is reported.
  std::vector<fs::path> resumable_checkpoints() const {
    std::istringstream names(ranks_.agree_on_root([&] {
      std::string found;
      for (const CheckpointEntry& entry : latest_runs_checkpoints()) {
        if (entry.run_id ? !entry.has_optimizer : is_trainers(entry)) continue;
        found.insert(0, entry.folder.filename().string() + " ");
      }
      return found;
    }));
    std::vector<fs::path> folders;
    for (std::string name; names >> name;) folders.push_back(output_ / name);
    return folders;
  }

  [[noreturn]] static void refuse_model_only(const fs::path& folder) {
    throw InputError(
        "{0}: it has no {1}, so training cannot resume from it; pass --model_name_or_path {0} with "
        "another --output_dir to start from its weights, or --overwrite_output_dir to start again",
        folder.string(), optimizer_file_name);
  }

  [[noreturn]] void refuse_to_replace_model() const {
    throw InputError(
        "{}: it already holds a model that this run cannot continue; choose another "
        "--output_dir, or pass --overwrite_output_dir",
        output_.string());
  }

  void require_nothing_to_lose() const {
    ranks_.agree_on_root([&] {
      const std::vector<CheckpointEntry> entries = latest_runs_checkpoints();
      const auto model_only = std::find_if(entries.rbegin(), entries.rend(), [](const auto& entry) {
        return entry.run_id && !entry.has_optimizer;
      });
      if (model_only != entries.rend()) refuse_model_only(model_only->folder);
      if (!options_.output.resume_from_checkpoint.empty()) {
        throw InputError("--resume_from_checkpoint: {} holds no checkpoint to resume",
                         output_.string());
      }
      if (std::ranges::any_of(entries, is_trainers) || holds_a_model(output_)) {
        refuse_to_replace_model();
      }
      if (!entries.empty()) log_.warn("no checkpoint can be resumed, so training starts again");
      return "";
    });
  }

  std::vector<std::string> changes_since(const RunState& state) const {
    std::vector<std::string> changes = differences(state.settings, fresh_.settings);
    // Either stays the same when only the allocation changes.
    if (state.global_batch != fresh_.global_batch &&
        state.batch_per_rank != fresh_.batch_per_rank) {
      changes.push_back(fmt::format("the global batch was {} and is now {}", state.global_batch,
                                    fresh_.global_batch));
    } else if (const int64_t total = total_steps(state); state.step > total) {
      changes.push_back(fmt::format("it is at step {}, and this run has {}", state.step, total));
    }
    return changes;
  }

  void require_same_run(const RunState& state, const fs::path& folder) const {
    const std::vector<std::string> changes = changes_since(state);
    if (changes.empty()) return;
    throw AgreedError(
        exit_bad_input,
        fmt::format(
            "{} belongs to another run: {}. Choose another --output_dir, or pass "
            "--overwrite_output_dir to start anew there, or --resume_from_checkpoint true to "
            "continue that run with the new settings",
            folder.string(), join(changes)));
  }

  StartingPoint resume_named(const fs::path& folder) {
    // Going back in a run starts a branch, which must not count or replace the later checkpoints.
    const bool branches = on_root([&] {
      const CheckpointEntry named = describe_checkpoint(folder);
      if (named.run_id && !named.has_optimizer) refuse_model_only(folder);
      const bool is_from_here = fs::equivalent(fs::canonical(folder).parent_path(), output_);
      if (!is_from_here && !options_.output.overwrite_output_dir && holds_a_model(output_)) {
        refuse_to_replace_model();
      }
      return std::ranges::any_of(list_checkpoints(output_), [&](const auto& entry) {
        return entry.run_id == named.run_id && entry.step > named.step;
      });
    });
    if (const auto problem = verify_checkpoint(ranks_, folder)) {
      throw AgreedError(exit_bad_input,
                        fmt::format("cannot resume from {}: {}", folder.string(), *problem));
    }
    StartingPoint start = resume(folder, read_state(folder));
    start.state.resumed_from =
        ranks_.agree_on_root([&] { return origin(start.state.run_id, folder); });
    if (branches) start.state.run_id = fresh_.run_id;
    return start;
  }

  void warn_of_edits(const fs::path& folder) const {
    const std::string names = ranks_.agree_on_root([&] { return join(edited_files(folder)); });
    if (names.empty()) return;
    log_.warn(
        "{}: changes to {} have no effect, since a resumed run takes its config and tokenizer "
        "from the flags",
        folder.string(), names);
  }

  StartingPoint resume(const fs::path& folder, RunState state) {
    if (const int64_t total = total_steps(state); state.step > total) {
      throw AgreedError(exit_bad_input,
                        fmt::format("cannot resume from {}: it is at step {}, and this run has {}",
                                    folder.string(), state.step, counted(total, "step")));
    }
    for (const std::string& change : differences(state.settings, fresh_.settings)) {
      log_.warn("resuming, though {}", change);
    }
    warn_of_edits(folder);
    if (state.global_batch != fresh_.global_batch) {
      log_.warn("the global batch stays {}, as the run began; these flags and ranks would give {}",
                state.global_batch, fresh_.global_batch);
    }
    if (state.settings[best_metric_setting] != fresh_.settings[best_metric_setting]) {
      state.best.reset();
      state.evaluations_without_gain = 0;
      state.joint_best = {};
    }
    state.settings = fresh_.settings;
    state.job_id = fresh_.job_id;
    find_best_again(context_, options_.best, best_metric_, folder, state);
    return {Kind::checkpoint, folder, std::move(state)};
  }

  const RunContext& context_;
  const Communicator& ranks_;
  Log& log_;
  const TrainOptions& options_;
  fs::path output_;
  const Dataset& data_;
  std::string best_metric_;
  RunState fresh_;
  std::optional<std::string> finished_run_id_;
};

}  // namespace

std::string_view final_weights_name(const ModelInputs& inputs) {
  return inputs.tuning.lora_r > 0 ? adapter_weights_name : final_model_file_name;
}

StartingPoint find_starting_point(const RunContext& context, const TrainOptions& options,
                                  const Inputs& inputs) {
  return Finder(context, options, inputs).find();
}

}  // namespace lockstep
