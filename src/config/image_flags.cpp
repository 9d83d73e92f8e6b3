// The flags of run_image_classification.py.
#include "draft.hpp"
#include "lockstep/base/error.hpp"

namespace lockstep {

void add_image_options(OptionTable& table, TrainOptions& options) {
  ImageOptions& images = options.task.images;
  table.section("Image classification", {"image-classification"});
  table.path("train_dir", images.train_dir,
             "Training images: a folder for each class, or a metadata.csv or metadata.jsonl.");
  table.path("validation_dir", images.validation_dir, "Evaluation images, in the same forms.");
  table.path("test_dir", images.test_dir, "Images to predict on, with or without classes.");
  table.add("train_val_split", images.train_val_split, zero_to_one,
            "With no --validation_dir, evaluate on this share of each class of --train_dir, and "
            "train on the rest.");
  table.text("label_column_name", images.label_column,
             "The labels' column, in a metadata file or in rows of text.");
  table.text("image_column_name", images.image_column,
             "The images' column, in Parquet and Arrow files.");
  table
      .path("image_processor_name", images.processor_name,
            "Take preprocessor_config.json from this folder or model.")
      .also("feature_extractor_name");
  table
      .custom("augment", "crop_flip|none", "crop_flip",
              "Crop and flip training images at random, or prepare them as for evaluation.",
              [&images](const Setting& setting) {
                images.augment = setting.choice({"crop_flip", "none"}) == 0;
              })
      .for_training();
}

// The folders then stand for the files wherever it matters only whether a split is given.
void settle_images(Draft& draft) {
  TrainOptions& options = draft.options;
  TaskOptions& task = options.task;
  const ImageOptions& images = task.images;
  if ((images.train_dir + images.validation_dir + images.test_dir).empty()) return;
  if (!(task.train_file + task.validation_file + task.test_file).empty()) {
    throw InputError("give folders of images, such as --train_dir, or files, but not both");
  }
  task.train_file = images.train_dir;
  task.validation_file = images.validation_dir;
  task.test_file = images.test_dir;

  const bool evaluates = evaluates_at_all(options);
  const bool holds_out = evaluates && images.validation_dir.empty();
  const auto require = [&](bool lacking, const char* message) {
    if (lacking && !draft.is_plan) throw InputError("{}", message);
  };
  require(options.do_train && images.train_dir.empty(), "training needs --train_dir");
  require(holds_out && (images.train_dir.empty() || images.train_val_split == 0),
          "evaluation needs --validation_dir, or --train_dir and a --train_val_split above 0");
  require(options.do_predict && images.test_dir.empty(), "prediction needs --test_dir");
  if (holds_out && images.train_val_split == 1) {
    throw InputError("--train_val_split 1 leaves nothing to train on");
  }

  if (!evaluates) {
    draft.note_no_effect({"validation_dir", "train_val_split"}, "--do_eval is not given");
  }
  if (!holds_out) draft.note_no_effect({"train_val_split"}, "there is a --validation_dir");
  if (!holds_out && !options.do_train) {
    draft.note_no_effect({"train_dir"}, "--do_train is not given");
  }
  if (!options.do_predict) draft.note_no_effect({"test_dir"}, "--do_predict is not given");
  draft.note_no_effect({"image_column_name"}, "a metadata file names its images under file_name");
  draft.note_no_effect({"tokenizer_name"}, "a model of images has no tokenizer");
}

}  // namespace lockstep
