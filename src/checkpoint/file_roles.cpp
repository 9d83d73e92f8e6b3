#include "file_roles.hpp"

#include <fnmatch.h>

#include <array>
#include <string>

namespace lockstep {
namespace {

struct KnownFile {
  const char* pattern;
  FileRole role;
};

constexpr std::string_view unusable = "the checkpoint cannot be used";
constexpr FileRole weights{"the weights, for from_pretrained", "the model is lost"};
constexpr FileRole tokenizer{"the tokenizer", "it has to be taken from the base model"};
constexpr FileRole trainers_own{"Trainer's own state", "Trainer cannot resume from here"};

constexpr std::array in_checkpoints{
    KnownFile{"lockstep_state.json", {"the engine's state, for an exact resume", unusable}},
    KnownFile{"trainer_state.json", {"the step, the log and the best metric", unusable}},
    KnownFile{"config.json", {"the model's architecture", unusable}},
};

constexpr std::array anywhere{
    KnownFile{"model.h5", {"the weights", unusable}},
    KnownFile{"optimizer.h5",
              {"the optimizer's state", "training cannot resume exactly; the weights stay usable"}},
    KnownFile{"lockstep_state.json",
              {"marks the run as finished", "the same command resumes from a checkpoint"}},
    KnownFile{"lockstep_manifest.json", {"the run's id, and each file's checksum", unusable}},
    KnownFile{"trainer_state.json", {"the log and the best metric", "the run's history is lost"}},
    KnownFile{"config.json",
              {"the model's architecture", "from_pretrained cannot open the folder"}},
    KnownFile{"*.safetensors", weights},
    KnownFile{"pytorch_model*.bin", weights},
    KnownFile{"*.index.json", {"which shard holds which weight", "the shards cannot be loaded"}},
    KnownFile{"tokenizer*.json", tokenizer},
    KnownFile{"special_tokens_map.json", tokenizer},
    KnownFile{"added_tokens.json", tokenizer},
    KnownFile{"vocab.*", tokenizer},
    KnownFile{"merges.txt", tokenizer},
    KnownFile{"*.model", tokenizer},
    KnownFile{"*_results.json", {"final metrics", "only this record is lost"}},
    KnownFile{"*predictions*", {"predictions", "the model can make them again"}},
    KnownFile{"*null_odds.json", {"no-answer scores", "the model can make them again"}},
    KnownFile{"optimizer.pt", trainers_own},
    KnownFile{"scheduler.pt", trainers_own},
    KnownFile{"rng_state*.pth", trainers_own},
    KnownFile{"training_args.bin", {"Trainer's arguments", "only this record is lost"}},
    KnownFile{".lockstep-lock", {"keeps a second job out", "a running job is unprotected"}},
};

std::optional<FileRole> find_role(const auto& files, const std::string& name) {
  for (const KnownFile& file : files) {
    if (fnmatch(file.pattern, name.c_str(), 0) == 0) return file.role;
  }
  return std::nullopt;
}

}  // namespace

std::optional<FileRole> role_of(std::string_view file_name, bool in_checkpoint) {
  const std::string name(file_name);
  const auto role = in_checkpoint ? find_role(in_checkpoints, name) : std::nullopt;
  return role ? role : find_role(anywhere, name);
}

}  // namespace lockstep
