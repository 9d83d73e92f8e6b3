#include "image_inputs.hpp"

#include "lockstep/base/json_text.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/image/processor.hpp"
#include "lockstep/models/model_config.hpp"

namespace lockstep {
namespace {

void check_kind_of_data(const TaskOptions& task, bool model_takes_images) {
  const ImageOptions& images = task.images;
  const bool has_folders = !(images.train_dir + images.validation_dir + images.test_dir).empty();
  if (has_folders && !model_takes_images) {
    throw InputError(
        "--train_dir, --validation_dir and --test_dir are folders of images, which need a model "
        "whose model_type is vit; text goes in --train_file, --validation_file and --test_file");
  }
  if (has_folders || !model_takes_images) return;
  for (const std::string& source : {task.train_file, task.validation_file, task.test_file}) {
    if (source.empty() || is_columnar(files_of(source).front())) continue;
    throw InputError(
        "{}: this model classifies images, so it takes folders: --train_dir, --validation_dir and "
        "--test_dir; or Parquet or Arrow files",
        source);
  }
}

}  // namespace

bool agree_on_kind_of_data(const RunContext& context, const TrainOptions& options,
                           const fs::path& config_path) {
  const std::string kind = context.worker.ranks.agree_on_root([&] {
    const ModelConfig config(config_path, options.model.config_overrides);
    const bool takes_images = config.text("model_type", "") == "vit";
    check_kind_of_data(options.task, takes_images);
    return takes_images ? "images" : "text";
  });
  return kind == "images";
}

void add_image_processor(ModelInputs& inputs, const fs::path& folder) {
  const fs::path file = folder / image_processor_name;
  if (!fs::exists(file)) {
    throw InputError(
        "{}: it has no {}, which says how the model's images are sized and scaled; "
        "--image_processor_name names a model that has one",
        folder.string(), image_processor_name);
  }
  const auto processor = std::make_shared<ImageProcessor>(ImageProcessor::read(file));
  const int64_t side = inputs.model.limits.image.side;
  if (const auto size = processor->fitted_size(); size && *size != ImageSize{side, side}) {
    throw InputError("{}: it makes images of {} x {} pixels, but the model's image_size is {}",
                     file.string(), size->width, size->height, side);
  }
  inputs.image_processor = processor;
  inputs.model_files.push_back({std::string(image_processor_name), read_standard_json(file)});
}

}  // namespace lockstep
