#include <omp.h>

#include <map>

#include "at_place.hpp"
#include "image_splits.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/image/augment.hpp"
#include "lockstep/image/decode.hpp"
#include "lockstep/image/processor.hpp"
#include "lockstep/tasks/class_scores.hpp"
#include "lockstep/tasks/images.hpp"
#include "parallel_for.hpp"

namespace lockstep {
namespace {

constexpr size_t classes_shown = 6;
constexpr int64_t largest_image_file = int64_t{1} << 30;

std::vector<ClassExample> with_class_ids(const ImageSplit& split,
                                         const std::vector<std::string>& classes) {
  std::map<std::string, int32_t> ids{{"", no_label}};
  for (int32_t id = 0; id < std::ssize(classes); ++id) ids.try_emplace(classes[id], id);
  std::vector<ClassExample> examples;
  examples.reserve(split.images.size());
  for (const ListedImage& image : split.images) {
    const auto found = ids.find(image.label);
    if (found == ids.end()) {
      throw InputError("{}: its class \"{}\" is not one that the model is trained on: {}",
                       split.place_of(image), image.label, join(classes, classes_shown));
    }
    examples.push_back({image.name, found->second});
  }
  return examples;
}

std::string read_image_file(const fs::path& path) {
  if (File::open(path).size() > largest_image_file) {
    throw InputError("{}: an image may be {} at most", path.string(),
                     format_bytes(largest_image_file));
  }
  return read_file(path);
}

class ImageClassification final : public ImageExamples {
 public:
  ImageClassification(ImageSplit split, const ImageProcessor& processor, const ModelLimits& limits,
                      bool augments)
      : split_(std::move(split)),
        examples_(with_class_ids(split_, limits.classes)),
        classes_(limits.classes),
        processor_(processor),
        shape_(limits.image),
        augments_(augments) {}

  int64_t size() const override { return std::ssize(examples_); }
  int64_t tokens(int64_t /*id*/) const override { return 1 + shape_.patches(); }
  int64_t targets(int64_t id) const override { return examples_[id].label == no_label ? 0 : 1; }
  const std::string& name(int64_t id) const override { return examples_[id].name; }

  Batch batch(std::span<const int64_t> ids) const override {
    Batch batch{.example_ids = {ids.begin(), ids.end()}};
    for (const int64_t id : ids) {
      batch.offsets.push_back(batch.offsets.back() + static_cast<int32_t>(tokens(id)));
      if (targets(id) > 0) batch.labels.push_back(examples_[id].label);
    }
    batch.tokens.resize(batch.offsets.back());
    batch.target_each_sequence();
    return batch;
  }

  std::vector<std::string> add_pixels(std::span<Batch> batches, RandomKey key) const override {
    const int64_t values = shape_.patches() * shape_.patch_values();
    std::vector<std::pair<int64_t, std::span<float>>> wanted;
    for (Batch& batch : batches) {
      batch.pixels.resize(batch.sequences() * values);
      for (int64_t i = 0; i < batch.sequences(); ++i) {
        wanted.emplace_back(batch.example_ids[i],
                            std::span(batch.pixels).subspan(i * values, values));
      }
    }
    std::vector<std::string> remarks(wanted.size());
    omp_set_num_threads(threads_);  // A new thread has OpenMP's default, not the rank's share.
    for_each_in_parallel(
        std::ssize(wanted),
        [&](int64_t i) { remarks[i] = read_pixels(wanted[i].first, key, wanted[i].second); },
        /*chunk=*/1);
    std::erase(remarks, "");
    return remarks;
  }

  std::string describe() const override {
    const std::string images = counted(size(), "image");
    if (targets(0) == 0) return images + " without labels";
    std::set<int32_t> labels;
    for (const ClassExample& example : examples_) labels.insert(example.label);
    std::vector<std::string> names;
    names.reserve(labels.size());
    for (const int32_t label : labels) names.push_back(classes_[label]);
    return fmt::format("{} in {} {} ({}){}", images, format_count(std::ssize(names)),
                       names.size() == 1 ? "class" : "classes", join(names, classes_shown),
                       augments_ ? ", cropped and flipped at random" : "");
  }

  std::vector<std::string> metric_names() const override {
    return targets(0) > 0 ? class_metric_names() : std::vector<std::string>();
  }

  Metrics score(const Outputs& outputs, const fs::path& folder,
                const std::string& prefix) const override {
    return score_classes(classes_, examples_, outputs, folder, prefix);
  }

 private:
  // Returns a remark, or nothing.
  std::string read_pixels(int64_t id, RandomKey key, std::span<float> pixels) const {
    const ListedImage& image = split_.images[id];
    const std::string path = split_.place_of(image);
    const std::string bytes = split_.pack ? split_.pack->read(image.packed) : read_image_file(path);
    return at_place(path, [&]() -> std::string {
      DecodedImage decoded = decode_image(bytes);
      processor_.write_patches(sized(std::move(decoded.image), key.child(id)), shape_.channels,
                               shape_.patch, pixels);
      if (!decoded.flaw.empty()) {
        return fmt::format("{} is damaged, and is used as it decodes: {}", path, decoded.flaw);
      }
      if (!decoded.had_16_bits) return "";
      return fmt::format(
          "{} holds 16-bit images, which are scaled to 8 bits: 65535 becomes 255 (Pillow would "
          "clip grey ones at 255)",
          split_.source.string());
    });
  }

  Image sized(Image image, RandomKey key) const {
    const ImageSize size{shape_.side, shape_.side};
    if (augments_) return augmented(image, size, key);
    image = processor_.fit(std::move(image));
    if (image.size() == size) return image;
    throw InputError(
        "it has {0} x {1} pixels and the model takes {2} x {2}, but {3} does not resize",
        image.width(), image.height(), shape_.side, image_processor_name);
  }

  ImageSplit split_;
  std::vector<ClassExample> examples_;
  std::vector<std::string> classes_;
  ImageProcessor processor_;
  ImageShape shape_;
  bool augments_;
  int threads_ = omp_get_max_threads();
};

}  // namespace

std::unique_ptr<Dataset> load_images(Split split, const TaskOptions& options,
                                     const ImageProcessor& processor, const ModelLimits& limits,
                                     Log& log) {
  return std::make_unique<ImageClassification>(choose_images(split, options, log), processor,
                                               limits,
                                               split == Split::train && options.images.augment);
}

}  // namespace lockstep
