#include "lockstep/checkpoint/file_roles.hpp"

#include <array>
#include <span>

#include "lockstep/checkpoint/folders.hpp"

namespace lockstep {
namespace {

struct KnownFile {
  const char* pattern;
  FileRole role;
};

constexpr std::string_view unusable = "the checkpoint cannot be used";
constexpr std::string_view lost = "the model is lost";
constexpr std::string_view record = "only this record is lost";
constexpr std::string_view from_base = "it has to be taken from the base model";
constexpr std::string_view no_resume = "Trainer cannot resume from here";

constexpr FileRole weights{"the weights, for from_pretrained", lost, FileKind::weights};
constexpr FileRole shard{"one shard of the weights", lost, FileKind::weights};
constexpr FileRole shard_index{"which shard holds which weight", "the shards cannot be loaded",
                               FileKind::weights};
constexpr FileRole adapter{"the adapter's weights, for PEFT; the base model's are not here",
                           "what was trained is lost", FileKind::weights};
constexpr FileRole tokenizer{"the tokenizer", from_base, FileKind::companion};
constexpr FileRole sentencepiece{"the tokenizer, in SentencePiece's format", from_base,
                                 FileKind::companion};
constexpr FileRole vocabulary{"a translator's words, in the order of its table's rows",
                              "the model cannot be used", FileKind::config};
constexpr FileRole chat_template{"the chat template, which turns messages into a prompt", from_base,
                                 FileKind::companion};

constexpr std::array in_checkpoints{
    KnownFile{"lockstep_state.json", {"the engine's state, for an exact resume", unusable}},
    KnownFile{"trainer_state.json", {"the step, the log and the best metric", unusable}},
    KnownFile{"config.json", {"the model's architecture", unusable}},
    KnownFile{"adapter_config.json",
              {"the adapter's settings and its base model's name", unusable}},
    KnownFile{"base_config.json", {"the base model's architecture", unusable}},
};

constexpr std::array in_adapter_checkpoints{
    KnownFile{"model.h5", {"the adapter's weights; the base model's are not here", unusable}},
};

// At stage 3 there is a model_states file for each rank, and the weights in it are empty.
constexpr std::array in_ungathered_checkpoints{
    KnownFile{"global_step*", {"DeepSpeed's state, and THE ONLY COPY OF THE WEIGHTS", lost}},
    KnownFile{"*optim_states.pt",
              {"a rank's share of the optimizer's state and of the f32 weights",
               "zero_to_fp32.py cannot gather the weights"}},
    KnownFile{"zero_pp_*model_states.pt",
              {"the weights' names and shapes", "zero_to_fp32.py cannot gather the weights"}},
    KnownFile{"*model_states.pt", {"the weights, in DeepSpeed's format", lost}},
};

constexpr std::array anywhere{
    KnownFile{"model.h5", {"the weights", unusable}},
    KnownFile{"frozen.h5",
              {"the frozen weights, which the run's checkpoints share by hard links", unusable}},
    KnownFile{"optimizer.h5",
              {"the optimizer's state", "training cannot resume exactly; the weights stay usable"}},
    KnownFile{"lockstep_state.json",
              {"marks the run as finished", "the same command resumes from a checkpoint"}},
    KnownFile{"lockstep_manifest.json", {"the run's id, and each file's checksum", unusable}},
    KnownFile{".lockstep-lock", {"keeps a second job out", "a running job is unprotected"}},
    KnownFile{"trainer_state.json", {"the log and the best metric", "the run's history is lost"}},
    KnownFile{"*_results.json", {"final metrics", record}},
    KnownFile{"*predictions*", {"predictions", "the model can make them again"}},
    KnownFile{"*confusion_matrix.json",
              {"predictions counted by class", "the model can make them again"}},
    KnownFile{"*null_odds.json", {"no-answer scores", "the model can make them again"}},

    KnownFile{
        "config.json",
        {"the model's architecture", "from_pretrained cannot open the folder", FileKind::config}},
    KnownFile{"adapter_config.json",
              {"the adapter's settings and its base model's name", "the adapter cannot be loaded",
               FileKind::config}},
    KnownFile{"base_config.json",
              {"the base model's architecture, as it was trained", from_base, FileKind::config}},
    KnownFile{"model.safetensors", weights},
    KnownFile{"model-*-of-*.safetensors", shard},
    KnownFile{"model.safetensors.index.json", shard_index},
    KnownFile{"pytorch_model.bin", weights},
    KnownFile{"pytorch_model-*-of-*.bin", shard},
    KnownFile{"pytorch_model.bin.index.json", shard_index},
    KnownFile{"adapter_model.safetensors", adapter},
    KnownFile{"adapter_model.bin", adapter},
    KnownFile{"*.safetensors", {"tensors", "they are lost"}},
    KnownFile{"*.index.json", {shard_index.purpose, shard_index.if_deleted}},

    KnownFile{"tokenizer.json", tokenizer},
    KnownFile{"tokenizer_config.json", tokenizer},
    KnownFile{"special_tokens_map.json", tokenizer},
    KnownFile{"added_tokens.json", tokenizer},
    KnownFile{"vocab.json", tokenizer},
    KnownFile{"vocab.txt", tokenizer},
    KnownFile{"merges.txt", tokenizer},
    KnownFile{"tokenizer.model", sentencepiece},
    KnownFile{"spiece.model", sentencepiece},
    KnownFile{"spm.model", sentencepiece},
    KnownFile{"sentencepiece.bpe.model", sentencepiece},
    KnownFile{"source_vocabulary.txt", vocabulary},
    KnownFile{"target_vocabulary.txt", vocabulary},
    KnownFile{"vocabulary_config.json",
              {"the vocabularies' sizes and case", vocabulary.if_deleted, FileKind::config}},
    KnownFile{"chat_template.jinja", chat_template},
    KnownFile{"chat_template.json", chat_template},
    KnownFile{
        "generation_config.json",
        {"the defaults for generation, such as where to stop", from_base, FileKind::companion}},
    KnownFile{"preprocessor_config.json",
              {"how inputs are prepared", from_base, FileKind::companion}},

    KnownFile{"optimizer.pt", {"the optimizer's state", no_resume}},
    KnownFile{"scheduler.pt", {"the learning rate's schedule", no_resume}},
    KnownFile{"scaler.pt", {"the loss scale", no_resume}},
    KnownFile{"rng_state*.pth", {"random state", "Trainer cannot resume exactly"}},
    KnownFile{"training_args.bin", {"Trainer's arguments", record}},
    KnownFile{"global_step*", {"DeepSpeed's state", no_resume}},
    KnownFile{"*optim_states.pt", {"a rank's share of the optimizer's state", no_resume}},
    KnownFile{"*model_states.pt", {"DeepSpeed's own record of the model", no_resume}},
    KnownFile{"latest", {"names DeepSpeed's global_step folder", "DeepSpeed cannot find that"}},
    KnownFile{"zero_to_fp32.py",
              {"gathers f32 weights from DeepSpeed's state", "it has to be taken from DeepSpeed"}},
};

std::optional<FileRole> find_role(std::span<const KnownFile> files, const fs::path& file) {
  for (const KnownFile& known : files) {
    if (name_matches(file, known.pattern)) return known.role;
  }
  return std::nullopt;
}

}  // namespace

std::optional<FileRole> role_of(const fs::path& file, FolderKind place) {
  std::optional<FileRole> role;
  if (place == FolderKind::checkpoint) {
    role = find_role(in_checkpoints, file);
    if (!role && is_present(file.parent_path() / "adapter_config.json")) {
      role = find_role(in_adapter_checkpoints, file);
    }
  }
  if (place == FolderKind::deepspeed_ungathered) role = find_role(in_ungathered_checkpoints, file);
  return role ? role : find_role(anywhere, file);
}

FileKind kind_of(const fs::path& file) {
  return find_role(anywhere, file).value_or(FileRole()).kind;
}

}  // namespace lockstep
