// Image classification as a user runs it. fixtures/ has a run of Trainer, from
// make_vit_fixtures.py.
#include "jobs/job.hpp"
#include "lockstep/base/json.hpp"
#include "support/images.hpp"

namespace lockstep::testing {
namespace {

class ImageJob : public Job {
 protected:
  ImageJob() {
    fs::create_directory_symlink(source_path("tests/image_jobs/fixtures"), at("fixtures"));
    write_image_folder(at("pets"), {"cat", "dog", "fox"}, 8);
  }

  static std::string pets(const std::string& flags) {
    return "train --use_cpu --threads 1 --config_name inputs/tiny-vit --do_train --train_dir pets "
           "--per_device_train_batch_size 6 --learning_rate 1e-2 --max_steps 4 --logging_steps 1 "
           "--output_dir out" +
           steady_adam + flags;
  }

  static std::string evaluating(const std::string& model, const std::string& flags) {
    return "train --use_cpu --threads 1 --output_dir scored --model_name_or_path " + model + " " +
           flags;
  }

  std::string trainers_run(const std::string& flags) const {
    return "train --use_cpu --threads 1 --model_name_or_path fixtures/start --do_train --do_eval "
           "--train_dir fixtures/images --validation_dir fixtures/images --augment none "
           "--output_dir out --overwrite_output_dir " +
           json("fixtures/run.json")["flags"].get<std::string>() + " " + flags;
  }

  Json json(const fs::path& file) const { return read_json(at(file)); }

  std::vector<std::string> predicted(const fs::path& file, const char* field) const {
    std::vector<std::string> values;
    for (const Json& entry : json(file)) values.push_back(entry.value(field, "(none)"));
    return values;
  }

  void use_fixture(const std::string& name, const fs::path& as) const {
    folder_.write(as, read_file(source_path("tests/image/fixtures") / name));
  }
};

TEST_F(ImageJob, ParquetRowsScoreAsTheirFilesDo) {
  const fs::path pictures = source_path("tests/data/fixtures/datasets/pictures");
  succeed(
      "train --use_cpu --threads 1 --model_name_or_path fixtures/start --do_eval --do_predict "
      "--output_dir rows --dataset_name " +
          pictures.string() + " --validation_split_name train",
      {.ranks = 2});
  succeed(evaluating("fixtures/start", "--do_eval --validation_dir fixtures/images"));
  expect_close({number("rows/eval_results.json", "eval_loss")},
               {number("scored/eval_results.json", "eval_loss")});
  EXPECT_EQ(predicted("rows/eval_predictions.json", "label"),
            predicted("scored/eval_predictions.json", "label"));
  EXPECT_THAT(predicted("rows/predict_predictions.json", "label"), ElementsAre("(none)", "(none)"));

  // A new head has the classes in the file's order, and evaluation holds out some rows.
  succeed(
      "train --use_cpu --threads 1 --config_name inputs/tiny-vit --do_train --do_eval "
      "--max_steps 1 --train_val_split 0.5 --output_dir out --dataset_name " +
      pictures.string());
  const Json classes = json("out/config.json")["id2label"];
  EXPECT_GT(classes["0"].get<std::string>(), classes["1"].get<std::string>());
}

TEST_F(ImageJob, AFolderOfSplitsIsADataSet) {
  write_image_folder(at("all/train"), {"cat", "dog"}, 3);
  write_image_folder(at("all/val"), {"cat", "dog"}, 2);
  succeed(
      "train --use_cpu --threads 1 --config_name inputs/tiny-vit --do_train --do_eval "
      "--max_steps 1 --output_dir out --dataset_name all");
  EXPECT_EQ(number("out/train_results.json", "train_samples"), 6);
  EXPECT_EQ(number("out/eval_results.json", "eval_samples"), 4);
}

TEST_F(ImageJob, FollowsTrainerInEveryLayout) {
  const Json run = json("fixtures/run.json");
  for (const auto& [ranks, layout] : std::vector<std::pair<int, std::string>>{
           {0, "6"},
           {2, "3 --zero_stage 1 --gradient_checkpointing"},
           {2, "1 --zero_stage 2 --gradient_accumulation_steps 3"},
           {3, "2 --zero_stage 3"},
           {4, "2 --pipeline_parallel_size 4 --gradient_accumulation_steps 3"}}) {
    SCOPED_TRACE(layout);
    succeed(trainers_run("--per_device_train_batch_size " + layout), {.ranks = ranks});
    expect_close(logged("out", "loss"), run["loss"], 1e-4);
    expect_close(logged("out", "grad_norm"), run["grad_norm"], 1e-4);
    expect_close({number("out/eval_results.json", "eval_loss")}, {run["eval_loss"]}, 1e-4);
    EXPECT_LT(largest_difference(weights("out/eval_predictions.safetensors"), run["logits"]), 1e-4);
    EXPECT_LT(largest_difference(weights("out/model.safetensors"),
                                 weights("fixtures/trained/model.safetensors")),
              1e-4);
  }
}

TEST_F(ImageJob, StaysNearTrainerIn16Bits) {
  const Json run = json("fixtures/run.json");
  // At its usual first loss scale, f16 would skip steps.
  folder_.write("fp16.json", R"({"fp16": {"enabled": true, "initial_scale_power": 8}})");
  for (const auto& [layout, unit] :
       {std::pair{"--bf16 --zero_stage 3", 0x1p-8},
        {"--deepspeed fp16.json --pipeline_parallel_size 2 --gradient_accumulation_steps 2",
         0x1p-11}}) {
    SCOPED_TRACE(layout);
    succeed(trainers_run("--per_device_train_batch_size 3 ") + layout, {.ranks = 2});
    expect_close(logged("out", "loss"), run["loss"], 4 * unit);
    expect_close(logged("out", "grad_norm"), run["grad_norm"], 8 * unit);
  }
}

TEST_F(ImageJob, AugmentsAndDropsOutAlikeOnAnyRanksAndThreadsAndAfterAResume) {
  const std::string flags =
      "--config_overrides hidden_dropout_prob=0.1,attention_probs_dropout_prob=0.1 --save_steps 2 ";
  succeed(pets(flags));
  succeed(pets(flags + "--output_dir two --per_device_train_batch_size 3 --threads 2"),
          {.ranks = 2});
  expect_close(logged("two", "loss"), logged("out", "loss"));

  copy_as_if_killed("out", 2, "resumed");
  EXPECT_THAT(succeed(pets(flags + "--output_dir resumed")), HasSubstr("resuming from"));
  EXPECT_EQ(weights("resumed/model.safetensors"), weights("out/model.safetensors"));

  succeed(pets(flags + "--output_dir plain --augment none"));
  EXPECT_NE(logged("plain", "loss"), logged("out", "loss"));
  expect_failure(run(pets(flags + "--augment none")), 2, {"preparation of images"});
}

TEST_F(ImageJob, LearnsAndScoresAHeldOutShareOfEachClass) {
  const std::string flags = "--train_val_split 0.25 --eval_strategy epoch --max_steps 30 ";
  const std::string log =
      succeed(pets(flags + "--load_best_model_at_end --metric_for_best_model accuracy"));
  EXPECT_THAT(log, HasSubstr("training data: 18 images in 3 classes (cat, dog, fox)"));
  EXPECT_EQ(number("out/eval_results.json", "eval_accuracy"), 1);
  EXPECT_EQ(json("out/eval_confusion_matrix.json"), Json::parse(R"({"labels": ["cat", "dog", "fox"],
                            "counts": [[2, 0, 0], [0, 2, 0], [0, 0, 2]]})"));
  EXPECT_EQ(text("out/checkpoint-30/preprocessor_config.json"),
            text("inputs/tiny-vit/preprocessor_config.json"));

  succeed(evaluating("out", "--do_eval --train_dir pets --train_val_split 0.25 --seed 1"));
  EXPECT_EQ(text("scored/eval_predictions.json"), text("out/eval_predictions.json"));
}

TEST_F(ImageJob, GivesAClassOneIdInEverySplitAndInTheSavedModel) {
  write_image_folder(at("validation"), {"cat", "fox"}, 2, 1);
  fs::rename(at("pets/dog"), at("pets/10"));
  for (const char* split : {"pets", "validation"}) {
    fs::rename(at(split) / "cat", at(split) / "1");
    fs::rename(at(split) / "fox", at(split) / "2");
  }
  succeed(pets("--validation_dir validation --do_eval --max_steps 30"));
  EXPECT_EQ(json("out/config.json")["label2id"], Json::parse(R"({"1": 0, "10": 1, "2": 2})"));
  EXPECT_EQ(json("out/config.json")["id2label"]["2"], "2");
  const Json counts = Json::parse("[[2, 0, 0], [0, 0, 0], [0, 0, 2]]");
  EXPECT_EQ(json("out/eval_confusion_matrix.json")["counts"], counts);

  succeed(evaluating("out/checkpoint-30", "--do_eval --validation_dir validation"));
  EXPECT_EQ(json("scored/eval_confusion_matrix.json")["counts"], counts);

  write_image_folder(at("validation"), {"3"}, 1);
  expect_failure(run(evaluating("out", "--do_eval --validation_dir validation")), 2,
                 {"validation/3/0.bmp", "class \"3\"", "1, 10, 2"});
}

TEST_F(ImageJob, NamesADamagedImageOnEveryRankAndGoesOnOnceItIsMended) {
  const std::string line = pets(
      "--train_sampling_strategy sequential --zero_stage 3 "
      "--per_device_train_batch_size 3 --save_strategy no ");
  const std::string whole = text("pets/fox/7.bmp");
  folder_.write("pets/fox/7.bmp", whole.substr(0, 100));
  expect_failure(run(line, {.ranks = 2}), 2, {"pets/fox/7.bmp", "ends too soon"});
  EXPECT_THAT(checkpoints("out"), ElementsAre(3));
  expect_failure(run(evaluating("out/checkpoint-3",
                                "--do_eval --validation_dir pets --pipeline_parallel_size 2"),
                     {.ranks = 2}),
                 2, {"pets/fox/7.bmp"});

  folder_.write("pets/fox/7.bmp", whole);
  EXPECT_THAT(succeed(line, {.ranks = 2}), HasSubstr("at step 3"));
}

TEST_F(ImageJob, OwesAnEvaluationThatADamagedImageEnded) {
  write_image_folder(at("validation"), {"cat", "fox"}, 2, 1);
  const std::string line = pets("--validation_dir validation --eval_strategy steps --eval_steps 2");
  const std::string whole = text("validation/fox/1.bmp");
  folder_.write("validation/fox/1.bmp", "<html>404</html>");
  expect_failure(run(line, {.ranks = 2}), 2, {"validation/fox/1.bmp", "not JPEG"});

  folder_.write("validation/fox/1.bmp", whole);
  EXPECT_THAT(succeed(line, {.ranks = 2}), HasSubstr("at step 2"));
  EXPECT_THAT(steps_with("out", "eval_loss"), ElementsAre(2, 4));
}

TEST_F(ImageJob, SkipsStrayFilesAndSaysOnceThat16BitsAreScaled) {
  for (const char* stray : {"cat/Thumbs.db", "cat/._0.jpg", ".ipynb_checkpoints/0.png"}) {
    folder_.write(fs::path("pets") / stray, "not a picture");
  }
  use_fixture("plain.jpg", "pets/cover.jpg");
  use_fixture("cmyk.jpg", "pets/dog/2019/no-extension");
  use_fixture("16-bit-grey.png", "pets/fox/x-ray.PNG");
  const std::string log = succeed(pets("--max_steps 6"), {.ranks = 2});
  EXPECT_THAT(log, HasSubstr("26 images in 3 classes"));
  EXPECT_THAT(log, HasSubstr("skipped 3 files"));
  EXPECT_THAT(log, HasSubstr("in no class's folder: cover.jpg"));
  EXPECT_EQ(count_of(log, "16-bit images, which are scaled"), 1);
}

TEST_F(ImageJob, TakesLabelsFromAMetadataFileAndPredictsWithoutAny) {
  folder_.write("pets/metadata.csv",
                "\xEF\xBB\xBF"
                "file_name;kind\r\nfox/0.bmp;wild\r\ncat\\0.bmp; tame\r\ndog/0.bmp;tame\r\n");
  succeed(pets("--label_column_name kind --do_predict --test_dir pets/fox --max_steps 20"));
  EXPECT_EQ(json("out/config.json")["label2id"], Json::parse(R"({"tame": 0, "wild": 1})"));
  EXPECT_THAT(predicted("out/predict_predictions.json", "prediction"), ::testing::Each("wild"));
  EXPECT_EQ(predicted("out/predict_predictions.json", "name").at(7), "7.bmp");
  EXPECT_FALSE(fs::exists(at("out/predict_confusion_matrix.json")));

  expect_failure(run(pets("")), 2, {"no classes", "--label_column_name"});
  folder_.write("pets/metadata.csv", "file_name,label\ncat/0.bmp,a\nowl.png,b\n");
  expect_failure(run(pets("")), 2, {"metadata.csv, line 3", "no file pets/owl.png"});
}

TEST_F(ImageJob, MakesAHeadForOtherClassesOnlyWhenToldTo) {
  write_image_folder(at("pets"), {"owl"}, 2);
  const std::string line =
      pets("--model_name_or_path fixtures/start --config_name fixtures/start ");
  expect_failure(run(line), 2, {"classifier.weight", "--ignore_mismatched_sizes"});
  EXPECT_THAT(succeed(line + "--ignore_mismatched_sizes --freeze embeddings"),
              HasSubstr("in need of training: classifier.weight, classifier.bias"));
}

TEST_F(ImageJob, ScoresAlikeWithAnAdapterForNewClassesAndWithItsMerge) {
  write_image_folder(at("pets"), {"owl"}, 2);
  const std::string scoring = "--do_eval --validation_dir pets ";
  succeed(
      pets("--model_name_or_path fixtures/start --config_name fixtures/start --lora_r 2 "
           "--lora_target_modules all-linear --lora_dropout 0.1 " +
           scoring));
  succeed("export out merged --merge");
  for (const char* model : {"out", "merged"}) {
    succeed(evaluating(model, scoring));
    EXPECT_LT(largest_difference(weights("scored/eval_predictions.safetensors"),
                                 weights("out/eval_predictions.safetensors")),
              1e-5);
  }
}

TEST_F(ImageJob, ExportsACheckpointWithItsClassesAndItsImageProcessor) {
  succeed(pets("--do_eval --validation_dir pets"));
  succeed("export out/checkpoint-4 exported");
  succeed(evaluating("exported", "--do_eval --validation_dir pets"));
  EXPECT_EQ(text("scored/eval_predictions.json"), text("out/eval_predictions.json"));
}

TEST_F(ImageJob, IsPlannedWithAndWithoutItsImages) {
  const std::string plan = "plan --json --use_cpu --config_name inputs/tiny-vit ";
  const Json with = Json::parse(succeed(plan + "--train_dir pets"));
  const Json without =
      Json::parse(succeed(plan + "--max_train_samples 24 --config_overrides num_labels=3"));
  for (const char* key : {"weights_bytes", "activations_bytes"}) {
    EXPECT_EQ(with["ranks"][0].at(key), without["ranks"][0].at(key));
  }
  EXPECT_EQ(with["steps"], 9);
}

TEST_F(ImageJob, PlansTwoStepsOfPixelsOnTheStageThatDecodes) {
  const Json ranks = Json::parse(
      succeed("plan --json --use_cpu --config_name inputs/tiny-vit --max_train_samples 100 "
              "--ranks 2 --pipeline_parallel_size 2 --per_device_train_batch_size 10 "
              "--gradient_accumulation_steps 5"))["ranks"];
  EXPECT_EQ(ranks[0]["process_bytes"].get<int64_t>() - ranks[1]["process_bytes"].get<int64_t>(),
            2 * 50 * 16 * 16 * 3 * 4);
}

TEST_F(ImageJob, RefusesWhatCannotWorkBeforeTheFirstStep) {
  write_image_folder(at("all/train"), {"cat"}, 1);
  write_image_folder(at("all/test"), {"cat"}, 1);
  for (const auto& [flags, cause] : std::vector<std::pair<std::string, std::string>>{
           {"--train_dir nowhere", "nowhere: no such folder"},
           {"--train_dir all", "splits, not classes"},
           {"--train_dir all/train", "its only class is \"cat\""},
           {"--train_dir inputs/qa", "holds no images"},
           {"--do_eval --train_val_split 0.01", "is no image"},
           {"--do_predict", "prediction needs --test_dir"},
           {"--config_overrides image_size=24", "16 x 16 pixels, but the model's image_size is 24"},
           {"--image_processor_name pets", "no preprocessor_config.json"},
           {"--config_name inputs/tiny-roberta", "model_type is vit"}}) {
    expect_failure(run(pets(flags)), 2, {cause});
  }
}

}  // namespace
}  // namespace lockstep::testing
