// A model is a list of units over parameter groups. It knows nothing of ranks or devices.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lockstep/nn/key_value_cache.hpp"
#include "lockstep/nn/parameters.hpp"

namespace lockstep {

struct Var;
class ModelConfig;

// The embeddings, one block, or the head. It is never split.
class Unit {
 public:
  Unit() = default;
  virtual ~Unit() = default;
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  // The first unit's input is empty. The last unit gives the model's outputs, and records the loss.
  virtual Var forward(Var x) const = 0;
  // The input is [these rows, Model::width], which a pipeline must know before it arrives.
  virtual int64_t input_rows(const Batch& batch) const { return std::ssize(batch.tokens); }
};

// The pictures that a model takes, and the squares that it cuts them into.
struct ImageShape {
  int64_t channels = 0;  // 0 for a model of text
  int64_t side = 0;
  int64_t patch = 1;

  int64_t patches() const { return (side / patch) * (side / patch); }
  int64_t patch_values() const { return channels * patch * patch; }
};

// What one of Batch::labels belongs to, unless the model has a decoder, whose tokens then have one.
enum class LabelOwner : uint8_t { span_end, token, sequence };

// What the model can take; data beyond it is refused before step 1.
struct ModelLimits {
  int64_t vocabulary = 0;
  int64_t positions = 0;
  int64_t token_types = 0;    // 0 if the model ignores them
  int32_t decoder_start = 0;  // The first token that an encoder-decoder model's decoder reads.
  ImageShape image;
  std::vector<std::string> classes;  // A classifier's, by id.
  int64_t source_vocabulary = 0;     // If the source has one of its own.
};

struct Model {
  struct Entry {
    std::unique_ptr<Unit> unit;
    std::vector<int> groups;  // Those that it uses. A tied group is listed by several units.
  };

  std::string architecture;  // "RobertaForQuestionAnswering"
  std::string base_prefix;   // "roberta.": a model saved without a head lacks it in its names.
  ModelLimits limits;
  std::string task = "question-answering";  // What its head is for.
  CacheShape cache;                         // Of no layers if the model cannot generate.
  std::string saved_prefix;                 // Before each slot's name in an adapter's files.
  std::vector<std::string> lora_targets;    // Where adapters go by default.
  // Other names that a slot goes by, and is never saved under: "lm_head.weight" to the embeddings'.
  std::map<std::string, std::string> tied_names;
  int64_t width = 0;  // Of the activations between units.
  std::vector<std::unique_ptr<ParameterGroup>> groups;
  std::vector<Entry> units;
  LabelOwner label_owner = LabelOwner::span_end;
  std::vector<std::string> head_modules;  // Trained whole beside adapters, as in PEFT.

  // Appends a unit, made as U(group, arguments...), with a group of its own.
  template <class U>
  const U& add_unit(const std::string& name, const auto&... arguments) {
    groups.push_back(std::make_unique<ParameterGroup>(ParameterGroup{.name = name}));
    const int group = static_cast<int>(groups.size()) - 1;
    units.push_back({std::make_unique<U>(*groups.back(), arguments...), {group}});
    return static_cast<const U&>(*units.back().unit);
  }

  int64_t parameter_count() const;
};

// Those that the family of a config has a head for. The first is its usual one.
std::vector<std::string> tasks_of(const ModelConfig& config);

// The model that a config describes, with the usual head or a task's. It has no memory yet.
Model build_model(const ModelConfig& config);
Model build_model(const ModelConfig& config, const std::string& task);

}  // namespace lockstep
