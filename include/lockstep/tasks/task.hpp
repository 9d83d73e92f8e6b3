// A task turns users' data into batches, and a model's outputs into predictions and metrics.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"
#include "lockstep/base/log.hpp"
#include "lockstep/base/metrics.hpp"
#include "lockstep/models/model.hpp"
#include "lockstep/nn/batch.hpp"
#include "lockstep/tasks/options.hpp"

namespace lockstep {

class ImageExamples;
class TextPairs;
class Tokenizer;

// What the model's head gave for each example of a split, by id. For span prediction
// [tokens, 2]: start and end logits. For a classifier, the classes' logits.
using Outputs = std::vector<std::vector<float>>;

// One split. An example is what the model sees at once: in question answering, one window.
class Dataset {
 public:
  Dataset() = default;
  virtual ~Dataset() = default;
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  virtual int64_t size() const = 0;
  virtual int64_t tokens(int64_t id) const = 0;
  // How many of those the decoder of an encoder-decoder model reads.
  virtual int64_t target_tokens(int64_t /*id*/) const { return 0; }
  // How many terms the example adds to the mean loss; 0 if it has no label.
  virtual int64_t targets(int64_t id) const = 0;
  virtual Batch batch(std::span<const int64_t> ids) const = 0;
  // For the start-up summary: "4,000 questions in 4,041 windows".
  virtual std::string describe() const = 0;

  // The names that score() gives, without a prefix. Empty if the split has no labels.
  virtual std::vector<std::string> metric_names() const = 0;
  // Scores the outputs, and writes `folder`/<prefix>_predictions.json and its companions.
  virtual Metrics score(const Outputs& outputs, const fs::path& folder,
                        const std::string& prefix) const = 0;
  // Those of metric_names() that follow from the mean loss, and that score() leaves out.
  virtual Metrics metrics_of_loss(double /*loss*/) const { return {}; }
  // And those that follow from the share of targets that were the model's likeliest token.
  virtual Metrics metrics_of_accuracy(double /*share*/) const { return {}; }
  // What generated text is made from and scored against; null if the task has none.
  virtual const TextPairs* text_pairs() const { return nullptr; }
  // What reads the pixels, which batch() leaves out; null if the examples are not images.
  virtual const ImageExamples* images() const { return nullptr; }
  // The hash of all tokens and labels, if it is known without reading the examples.
  virtual std::optional<uint64_t> known_hash() const { return std::nullopt; }
};

enum class Split : uint8_t { train, validation, test };

// Reads one split for the task that the options name.
std::unique_ptr<Dataset> load_dataset(Split split, const TaskOptions& options,
                                      const Tokenizer& tokenizer, const ModelLimits& limits,
                                      Log& log);

}  // namespace lockstep
