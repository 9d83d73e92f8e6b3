// Image classification: pictures in folders or rows, which are decoded only when a batch needs
// them.
#pragma once

#include <optional>
#include <set>

#include "lockstep/base/random.hpp"
#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct ImageProcessor;

inline constexpr std::string_view image_task = "image-classification";

class ImageExamples : public Dataset {
 public:
  const ImageExamples* images() const final { return this; }

  // Its path within its folder.
  virtual const std::string& name(int64_t id) const = 0;
  // Gives the batches their pixels, on as many threads as the rank has. Any thread may call it.
  // A training split is augmented by `key` and the example's id. An image that cannot be used is an
  // InputError that names it. Returns what the user should know about the others.
  virtual std::vector<std::string> add_pixels(std::span<Batch> batches, RandomKey key) const = 0;

  // Those of the remarks that have been shown, so that none is shown in each epoch.
  mutable std::set<std::string> shown_remarks;
};

// The classes of the training images: sorted as text, or in the order that their files declare.
std::vector<std::string> training_classes(const TaskOptions& options);

// Labels are the ids that `limits` gives the classes, whichever of them the split has.
std::unique_ptr<Dataset> load_images(Split split, const TaskOptions& options,
                                     const ImageProcessor& processor, const ModelLimits& limits,
                                     Log& log);

}  // namespace lockstep
