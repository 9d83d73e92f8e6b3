// Pipelines, device maps and memory caps in `train`, and what `plan` says of them.
#include "lockstep/base/json.hpp"
#include "tuning_job.hpp"

namespace lockstep::testing {
namespace {

class Placed : public TuningJob {
 protected:
  Json plan(const std::string& flags) const {
    const Outcome outcome = run("plan --json " + flags);
    EXPECT_THAT(outcome.codes, ElementsAre(0)) << outcome.err;
    return Json::parse(outcome.out);
  }
};

const std::string six_a_step =
    steady_adam + "--max_steps 4 --eval_strategy steps --eval_steps 2 --save_steps 2 ";

TEST_F(Placed, APipelineGivesTheCurveAndTheCheckpointsOfOneRank) {
  tune(six_a_step + "--per_device_train_batch_size 6 --output_dir alone");
  for (const auto& [ranks, flags] :
       {std::pair{2, "--pipeline_parallel_size 2 --per_device_train_batch_size 6"},
        {3, "--pipeline_parallel_size 3 --gradient_accumulation_steps 3 --gradient_checkpointing"},
        {4, "--pipeline_parallel_size 2 --per_device_train_batch_size 3 --zero_stage 1"},
        {2,
         R"(--device_map {"":1,"model.embed_tokens":"cuda:0"} --per_device_train_batch_size 6)"}}) {
    SCOPED_TRACE(flags);
    EXPECT_THAT(tune(six_a_step + flags, ranks), HasSubstr("pipeline stages"));
    for (const char* metric : {"loss", "grad_norm", "eval_loss"}) {
      expect_close(logged("out", metric), logged("alone", metric));
    }
    for (const fs::path file :
         {"model.safetensors", "checkpoint-2/model.h5", "checkpoint-2/optimizer.h5"}) {
      EXPECT_EQ(tensors_in("out" / file), tensors_in("alone" / file));
      EXPECT_LT(largest_difference(weights("out" / file), weights("alone" / file)), 1e-5) << file;
    }
    fs::remove_all(at("out"));
  }
}

TEST_F(Placed, APipelineResumesToTheBitAndAlsoAsAnotherLayout) {
  const std::string flags = six_a_step + "--per_device_train_batch_size 6 ";
  expect_exact_resume(flags + "--pipeline_parallel_size 2 --bf16", 2, 2);
  tune(flags + "--pipeline_parallel_size 3 --output_dir cut", 3);
  copy_as_if_killed("cut", 2, "sharded");
  tune(flags + "--per_device_train_batch_size 3 --zero_stage 3 --output_dir sharded", 2);
  expect_close(logged("sharded", "loss"), logged("cut", "loss"));
}

TEST_F(Placed, APipelineLoadsTheBestAdapterAndAnswersQuestions) {
  EXPECT_THAT(tune(six_a_step + first_is_best + "--lora_r 2 --pipeline_parallel_size 2", 2),
              HasSubstr("loaded the best model on 2 ranks"));
  EXPECT_TRUE(weights("out/adapter_model.safetensors") == weights("out/checkpoint-2/model.h5"));
  EXPECT_EQ(plan("--model_name_or_path out").at("parameters"),
            weights("out/adapter_model.safetensors").size() +
                weights(fixture_models + "llama-tied").size());
  const std::string flags =
      steady_adam + falling_loss + "--max_steps 2 --eval_steps 2 --output_dir ";
  train(flags + "alone");
  train(flags + "cut --pipeline_parallel_size 2", 2);
  expect_close(logged("cut", "eval_loss"), logged("alone", "eval_loss"));
  EXPECT_EQ(text("cut/eval_predictions.json"), text("alone/eval_predictions.json"));
}

TEST_F(Placed, PlacementsThatCannotWorkAreRefusedWithTheCause) {
  const auto refused = [&](const std::string& flags, int ranks,
                           const std::vector<std::string>& causes) {
    expect_failure(run(tuning(flags), {.ranks = ranks}), 2, causes);
  };
  refused("--pipeline_parallel_size 2", 3, {"a multiple of 2 ranks"});
  refused(R"(--device_map {"":1,"model.embed_tokens":0,"model.layers.0.mlp":0})", 2,
          {"cuts model.layers.0 in two"});
  refused(R"(--device_map {"":"disk"})", 0, {"--offload_optimizer"});
  refused(R"(--device_map {"":0,"model.layer.1":1})", 2, {"no unit", "model.layer.1"});
  refused("--device_map cuda:0", 0, {"--device chooses"});
  refused("--max_memory 8GiG", 0, {"8GiG", "not a size"});
  refused("--max_memory 0=1GiB,2=1GiB", 2, {"device 1 is missing"});
}

TEST_F(Placed, ACapThatNothingFitsIsRefusedBeforeAnyWeightIsReadWithOneThatDoes) {
  const std::string flags =
      "--max_steps 2 --device_map auto --no_split_module_classes Block --max_memory ";
  fs::create_directory(at("hollow"));
  fs::copy(at(fixture_models + "llama-tied/config.json"), at("hollow"));
  const Outcome outcome =
      run(tuning(flags + "0=1MiB,1=1MiB --model_name_or_path hollow"), {.ranks = 2});
  const std::string advice = "The smallest cap that would do is";
  expect_failure(outcome, 2, {"no layout fits", "of optimizer state", advice});
  const std::string log = tune(flags + outcome.err.substr(outcome.err.rfind(' ')), 2);
  EXPECT_THAT(log, HasSubstr("the fastest that fits"));
  EXPECT_THAT(log, HasSubstr("global batch 4"));
  EXPECT_THAT(log, HasSubstr("--no_split_module_classes has no effect"));
}

TEST_F(Placed, APlanNeedsOnlyAConfigAndMeetsEachTighterCapWithTheSameGlobalBatch) {
  write_file(at("config.json"), R"({"model_type": "llama"})");
  const std::string flags =
      "--config_name config.json --ranks 8 --device cuda --bf16 --block_size 512 "
      "--max_train_samples 6400 --max_memory ";
  int64_t cap = int64_t{200} << 30;
  for (int round = 0; round < 4; ++round) {
    const Json got = plan(flags + std::to_string(cap));
    EXPECT_EQ(got.at("parameters"), 6'738'415'616);  // Llama 2 7B, as transformers counts it.
    EXPECT_EQ(got.at("steps"), 300);
    const Json& layout = got.at("layout");
    EXPECT_EQ(layout.at("replicas").get<int>() * layout.at("micro_batch_size").get<int>() *
                  layout.at("micro_batches").get<int>(),
              64);
    ASSERT_EQ(got.at("ranks").size(), 8);
    int64_t peak = 0;
    for (const Json& rank : got.at("ranks"))
      peak = std::max(peak, rank.at("peak_bytes").get<int64_t>());
    EXPECT_LE(peak, cap);
    cap = peak * 3 / 4;
  }
  EXPECT_FALSE(fs::exists(at("trainer_output")));
}

TEST_F(Placed, APlanNamesTheFlagsOfOtherTasks) {
  EXPECT_THAT(succeed("plan --config_name " + fixture_models + "llama-tied --max_source_length 9"),
              HasSubstr("--max_source_length has no effect: the task is causal-lm"));
}

TEST_F(Placed, ACapOnTheHostAloneBoundsTheSnapshotOfAGpuRunAndMayBeZero) {
  const auto snapshot = [&](const std::string& cap) {
    return plan("--config_name " + fixture_models +
                "llama-tied --device cuda --max_train_samples 64 --save_steps 1 --max_memory " +
                cap)
        .at("ranks")
        .at(0)
        .at("snapshot_bytes")
        .get<int64_t>();
  };
  EXPECT_GT(snapshot("cpu=1GiB"), 1024);
  EXPECT_EQ(snapshot("cpu=1KiB"), 0);
  EXPECT_EQ(snapshot("{0:'8GiB','cpu':'0GiB'}"), 0);
  expect_failure(run(tuning("--max_memory cpu=0")), 2, {"no layout fits", "may use 0 B"});
  expect_failure(run(tuning("--max_memory 0")), 2, {"not a size"});
}

TEST_F(Placed, APlanCountsTheTrafficOfEachZeroStageAndReadsSizesAsAccelerateDoes) {
  const std::string flags = "--config_name " + fixture_models + "llama-untied --ranks 4 --use_cpu ";
  for (const auto& [stage, copies] : {std::pair{0, 2.0}, {1, 2.0}, {2, 2.0}, {3, 3.0}}) {
    const Json got = plan(flags + fmt::format("--zero_stage {}", stage));
    const double one_copy = 4 * got.at("parameters").get<double>() * 3 / 4;
    // At stage 3 the head stays gathered between its forward and its backward.
    EXPECT_NEAR(got.at("ranks").at(0).at("sent_bytes_per_step").get<double>() / one_copy, copies,
                stage == 3 ? 0.4 : 0.01);
  }
  for (const auto& [size, shown] :
       {std::pair{"1.5GiB", "1.5 GiB"}, {"8Gb", "953.7 MiB"}, {"{0:'1GB'}", "953.7 MiB"}}) {
    EXPECT_THAT(succeed("plan " + flags + "--max_memory " + size),
                ::testing::ContainsRegex(fmt::format("cap +{}", shown)));
  }
}

}  // namespace
}  // namespace lockstep::testing
