#include "lockstep/base/json.hpp"
#include "lockstep/optim/schedule.hpp"
#include "parsing.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Words config(const std::string& keys) { return {"--deepspeed", "{" + keys + "}"}; }

TEST(Schedules, GiveTheRatesOfTransformersAndDeepSpeed) {
  const Json cases = read_json(source_path("tests/config/fixtures/schedules.json"));
  ASSERT_FALSE(cases.empty());
  for (const Json& row : cases) {
    const auto flags = row["flags"].get<Words>();
    const auto rates = row["rates"].get<std::vector<double>>();
    const Schedule schedule(parse("", flags).schedule, std::ssize(rates));
    for (int64_t step = 0; step < std::ssize(rates); ++step) {
      EXPECT_NEAR(schedule.rate(step), rates[step], 1e-15) << join(flags) << ", step " << step;
    }
  }
}

TEST(DeepSpeed, AutoFollowsTheFlags) {
  const TrainOptions options = parse(
      "--learning_rate 3e-4 --adam_beta2 0.98 --max_grad_norm 2 --warmup_ratio 0.1 "
      "--per_device_train_batch_size 5 --gradient_accumulation_steps 3",
      config(R"("train_batch_size": "auto", "train_micro_batch_size_per_gpu": "auto",
        "gradient_accumulation_steps": "auto", "gradient_clipping": "auto",
        "fp16": {"enabled": "auto"}, "bf16": {"enabled": false},
        "optimizer": {"type": "AdamW",
          "params": {"lr": "auto", "betas": "auto", "eps": "auto", "weight_decay": "auto"}},
        "scheduler": {"type": "WarmupDecayLR", "params": {"warmup_min_lr": "auto",
          "warmup_max_lr": "auto", "warmup_num_steps": "auto", "total_num_steps": "auto"}})"));
  EXPECT_EQ(options.batches.per_device_train_batch_size, 5);
  EXPECT_EQ(options.batches.gradient_accumulation_steps, 3);
  EXPECT_EQ(options.optimizer.beta2, 0.98);
  EXPECT_EQ(options.optimizer.max_grad_norm, 2);
  EXPECT_EQ(Schedule(options.schedule, 200).describe(),
            "WarmupDecayLR, peak 0.0003, 20 warm-up steps on a log curve");
  EXPECT_THAT(options.notes, IsEmpty());
}

TEST(DeepSpeed, ANumberSetsAnOptionWhoseFlagWasNotGiven) {
  const TrainOptions options = parse("", config(R"("gradient_clipping": 0, "optimizer": {"type":
      "adam", "params": {"lr": 1e-3, "betas": [0.8, 0.9], "eps": 1e-6, "weight_decay": 0.1}})"));
  EXPECT_EQ(options.schedule.learning_rate, 1e-3);
  EXPECT_EQ(options.optimizer.max_grad_norm, 0);
  EXPECT_EQ(options.optimizer.beta1, 0.8);
  EXPECT_EQ(options.optimizer.beta2, 0.9);
  EXPECT_EQ(options.optimizer.epsilon, 1e-6);
  EXPECT_EQ(options.optimizer.weight_decay, 0.1);
  EXPECT_TRUE(options.optimizer.decay_all_parameters);
  EXPECT_THAT(join(options.notes),
              AllOf(HasSubstr("--learning_rate 0.001"), HasSubstr("biases and norms are decayed")));
}

TEST(DeepSpeed, DisagreementsWithFlagsAreListedTogether) {
  const Words file = config(R"("train_micro_batch_size_per_gpu": 4, "zero_optimization":
      {"stage": 1}, "optimizer": {"type": "AdamW", "params": {"lr": 0.001}})");
  EXPECT_THAT(
      error_of("--per_device_train_batch_size 8 --zero_stage 0 --learning_rate 0.002", file),
      AllOf(HasSubstr("_per_gpu is 4, but --per_device_train_batch_size is 8"),
            HasSubstr("zero_optimization.stage is 1, but --zero_stage is 0"),
            HasSubstr("optimizer.params.lr is 0.001, but --learning_rate is 0.002")));
  EXPECT_EQ(parse("--zero_stage 1 --learning_rate 1e-3", file).parallel.zero_stage, 1);
}

TEST(DeepSpeed, TheGlobalBatchFixesWhicheverFactorIsFree) {
  const Words file = config(R"("train_batch_size": 48)");
  EXPECT_EQ(parse("", file).batches.per_device_train_batch_size, 24);
  EXPECT_EQ(parse("--gradient_acc 3", file).batches.per_device_train_batch_size, 8);
  EXPECT_EQ(parse("--per_device_train 4", file).batches.gradient_accumulation_steps, 6);
  EXPECT_THAT(error_of("--per_device_train 5", file),
              HasSubstr("train_batch_size is 48: it is not a multiple of 2 ranks x 5 per device"));
  EXPECT_THAT(error_of("--per_device_train 4 --gradient_acc 2", file),
              HasSubstr("2 ranks x 4 per device x 2 for accumulation is 16"));
}

TEST(DeepSpeed, AdamIsAdamWUnlessItSaysOtherwise) {
  const auto kind = [](const std::string& block) {
    return parse("", config("\"optimizer\": {" + block + "}")).optimizer.kind;
  };
  EXPECT_EQ(kind(R"("type": "Adam")"), OptimizerKind::adamw);
  EXPECT_EQ(kind(R"("type": "Adam", "params": {"adam_w_mode": false})"), OptimizerKind::adam);
  EXPECT_EQ(kind(R"("type": "AdamW", "params": {"adam_w_mode": false})"), OptimizerKind::adamw);
  EXPECT_EQ(kind(R"("type": "SGD")"), OptimizerKind::sgd);
  EXPECT_FALSE(parse("", config("")).optimizer.decay_all_parameters);
}

TEST(DeepSpeed, ASchedulerBlockWinsOverTheFlagAndANoteSaysSo) {
  const TrainOptions options =
      parse("--lr_scheduler_type cosine --learning_rate 2e-5",
            config(R"("scheduler": {"type": "WarmupLR", "params": {"warmup_num_steps": 100}})"));
  EXPECT_EQ(options.schedule.kind, ScheduleKind::deepspeed_warmup);
  EXPECT_EQ(Schedule(options.schedule, 500).rate(200), 2e-5);  // Not DeepSpeed's own 0.001.
  EXPECT_THAT(join(options.notes), HasSubstr("--lr_scheduler_type has no effect here: "
                                             "scheduler.type WarmupLR in --deepspeed wins"));
}

TEST(DeepSpeed, TheSchedulersPeakReplacesTheOptimizersRate) {
  const TrainOptions options = parse("", config(R"("optimizer": {"type": "Adam", "params":
      {"lr": 0.1}}, "scheduler": {"type": "WarmupLR", "params": {"warmup_max_lr": 0.2}})"));
  EXPECT_EQ(options.schedule.learning_rate, 0.2);
  EXPECT_THAT(join(options.notes), HasSubstr("warmup_max_lr overrides optimizer.params.lr"));
}

TEST(DeepSpeed, StepCountsAreKeptForTheScheduleToCheck) {
  const TrainOptions options = parse("--warmup_ratio 0.1", config(R"("scheduler": {"type":
      "WarmupDecayLR", "params": {"warmup_num_steps": 10, "total_num_steps": 1e2}})"));
  EXPECT_EQ(options.schedule.stated_warmup_steps, 10);
  EXPECT_EQ(options.schedule.stated_total_steps, 100);
}

TEST(DeepSpeed, WithoutGradientClippingTheFlagHolds) {
  const TrainOptions options = parse("--max_grad_norm 3", config(""));
  EXPECT_EQ(options.optimizer.max_grad_norm, 3);
  EXPECT_THAT(join(options.notes), HasSubstr("gradient_clipping is absent"));
}

TEST(DeepSpeed, TuningKeysAndBlocksThatAreOffAreNoted) {
  EXPECT_THAT(notes_of("", config(R"("_comment": "x", "steps_per_print": 1, "fp16":
      {"loss_scale": 0}, "zero_optimization": {"stage3_max_live_parameters": 1e9,
      "offload_param": {"device": "none", "pin_memory": true}})")),
              AllOf(HasSubstr("steps_per_print, stage3_max_live_parameters"),
                    HasSubstr("switched off: zero_optimization.offload_param, fp16")));
}

TEST(DeepSpeed, PrecisionComesFromTheFileOrUnderAutoFromTheFlags) {
  const Words automatic = config(R"("fp16": {"enabled": "auto"}, "bf16": {"enabled": "auto"})");
  EXPECT_EQ(parse("", automatic).parallel.dtype, DType::f32);
  EXPECT_EQ(parse("--bf16", automatic).parallel.dtype, DType::bf16);
  EXPECT_EQ(parse("--fp16", automatic).parallel.dtype, DType::f16);
  EXPECT_EQ(parse("", config(R"("bf16": {"enabled": true})")).parallel.dtype, DType::bf16);
  EXPECT_THAT(error_of("--fp16", config(R"("fp16": {"enabled": false})")),
              HasSubstr("fp16.enabled is false, but --fp16 is true"));
}

TEST(DeepSpeed, AnFp16BlockBringsDeepSpeedsLossScaling) {
  const auto scaling = [](const std::string& keys) {
    const LossScaleOptions scale = parse("--fp16", config(keys)).loss_scale;
    return std::tuple(scale.dynamic, scale.initial, scale.growth_interval, scale.hysteresis,
                      scale.minimum);
  };
  EXPECT_EQ(scaling(""), std::tuple(true, 65536, 2000, 1, 1));
  EXPECT_EQ(scaling(R"("fp16": {"enabled": "auto"})"), std::tuple(true, 65536, 1000, 2, 1));
  EXPECT_EQ(scaling(R"("fp16": {"enabled": true, "loss_scale": 0, "initial_scale_power": 10,
                       "loss_scale_window": 50, "hysteresis": 3, "min_loss_scale": 4})"),
            std::tuple(true, 1024, 50, 3, 4));
  EXPECT_EQ(scaling(R"("fp16": {"loss_scale": 128})"), std::tuple(false, 128, 1000, 2, 1));
}

TEST(DeepSpeed, StateIsOffloadedToTheHostAndWeightsOnlyAtStage3) {
  const auto zero = [](const std::string& keys) {
    return config("\"zero_optimization\": {" + keys + "}");
  };
  const std::string both = R"("offload_optimizer": {"device": "cpu", "pin_memory": true},
                              "offload_param": {"device": "cpu"})";
  const ParallelOptions third = parse("", zero(R"("stage": 3, )" + both)).parallel;
  EXPECT_TRUE(third.zero_stage == 3 && third.offload_optimizer && third.offload_param);
  const TrainOptions second = parse("", zero(R"("stage": 2, )" + both));
  EXPECT_TRUE(second.parallel.offload_optimizer && !second.parallel.offload_param);
  EXPECT_THAT(join(second.notes), AllOf(HasSubstr("offload_param has no effect here"),
                                        HasSubstr("offload_optimizer.pin_memory")));
  EXPECT_TRUE(parse("", zero(R"("stage": 2, "cpu_offload": true)")).parallel.offload_optimizer);
  EXPECT_THAT(error_of("--offload_optimizer", zero(R"("offload_optimizer": {"device": "none"})")),
              HasSubstr("device is \"none\": --offload_optimizer is true"));
}

TEST(DeepSpeed, WhatIsUnknownOrUnsupportedIsRefusedByKey) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("zero_optimization": {"stage": 4})", "stage is 4: it must be at most 3"},
      {R"("zero_optimization": {"offload_optimizer": {"device": "nvme", "nvme_path": "/x"}})",
       "offload_optimizer.device is \"nvme\": offloading to a disk is not supported"},
      {R"("zero_optimization": {"offload_param": {"devise": "cpu"}})", "offload_param.device?"},
      {R"("bf16": {"enabled": true}, "fp16": {"enabled": true})", "both fp16 and bf16"},
      {R"("bf16": {"enabled": true, "bf16_optimizer_states": true})", "moments are always f32"},
      {R"("fp16": {"enabled": true, "loss_scale_windw": 5})",
       "did you mean fp16.loss_scale_window"},
      {R"("amp": {"enabled": true})", "amp: for mixed precision, use the bf16 or the fp16 block"},
      {R"("optimizer": {"type": "Lamb"})", "optimizer.type is \"Lamb\""},
      {R"("optimizer": {"params": {"lr": 1}})", "optimizer.type is missing"},
      {R"("optimizer": {"type": "Adam", "params": {"betas": [0.9]}})", "expected two numbers"},
      {R"("optimizer": {"type": "Adam", "params": {"bias_correction": false}})",
       "bias_correction is false"},
      {R"("scheduler": {"type": "OneCycle"})", "scheduler.type is \"OneCycle\""},
      {R"("gradient_cliping": 1)", "did you mean gradient_clipping?"},
      {R"("zero_optimization": {"stag": 1})", "did you mean zero_optimization.stage?"},
      {R"("zero_optimisation": {"stage": 1})", "did you mean zero_optimization.stage?"},
      {R"("gradient_clipping": Infinity)", "expected a number"},
      {R"("train_batch_size": "many")", "expected a whole number"},
      {R"("train_batch_size": 8 8)", "--deepspeed, line 1, column 24: not valid JSON"},
  };
  for (const auto& [keys, cause] : cases) {
    EXPECT_THAT(error_of("", config(keys)), HasSubstr(cause)) << keys;
  }
}

}  // namespace
}  // namespace lockstep::testing
