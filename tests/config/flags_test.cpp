#include "lockstep/base/files.hpp"
#include "lockstep/base/random.hpp"
#include "parsing.hpp"
#include "support/encodings.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

TrainOptions parse_file(const std::string& name, const std::string& text,
                        const std::string& flags = "") {
  const ScratchFolder folder;
  Words words = words_of(flags);
  words.insert(words.begin(), folder.write(name, text));
  return parse_train_options(words, 1);
}

std::string file_error(const std::string& name, const std::string& text) {
  return input_error_of([&] { parse_file(name, text); });
}

TEST(Flags, TakeEverySpellingThatArgparseTakes) {
  for (const char* flags : {"--save_steps 7", "--save_steps=7", "--save-steps 7", "--save_ste 7",
                            "--save_steps 3 --save_steps 7", "--save_steps 7.0"}) {
    EXPECT_EQ(parse(flags).saving.steps, 7) << flags;
  }
  EXPECT_EQ(
      parse("--null_score_diff_threshold -1.5").task.question_answering.null_score_diff_threshold,
      -1.5);
  EXPECT_EQ(parse("--seed 9007199254740993").seed, 9007199254740993);
  EXPECT_EQ(parse("--run_name=a=b-c").output.run_name, "a=b-c");
}

TEST(Flags, ANewFlagTakesNoAbbreviationFromAnOlderOne) {
  const Words first = words_of(read_file(source_path("tests/config/fixtures/first_flags.txt")));
  ASSERT_GT(first.size(), 100);
  const auto verdict = [](const std::string& flag) {
    const std::string error = error_of(flag + "=?");
    return error.substr(error.find(' '));  // An alias and its prefix go by different names.
  };
  for (const std::string& flag : first) {
    const auto is_shared = [&](const std::string& prefix) {
      return std::ranges::count_if(first, [&](const auto& f) { return f.starts_with(prefix); }) > 1;
    };
    std::string prefix = flag.substr(0, 3);
    while (prefix != flag && is_shared(prefix)) prefix += flag[prefix.size()];
    EXPECT_EQ(verdict(prefix), verdict(flag)) << prefix;
  }
  EXPECT_EQ(parse("--do_eval --validation v").task.validation_file, "v");
  EXPECT_EQ(parse("--block 64").task.causal_lm.block_size, 64);
}

TEST(Flags, TakeTruthValuesInAnyForm) {
  for (const char* flags : {"--tf32", "--tf32 True", "--tf32=y", "--tf32 1", "--tf32 --seed 1"}) {
    EXPECT_TRUE(parse(flags).device.tf32) << flags;
  }
  for (const char* flags : {"--tf32 FALSE", "--tf32 --no_tf32", "--tf32 --no-tf32", "--tf32=0"}) {
    EXPECT_FALSE(parse(flags).device.tf32) << flags;
  }
}

TEST(Flags, NoneRestoresAnOptionalValue) {
  EXPECT_FALSE(parse("--max_train_samples 5 --max_train_samples None").task.max_train_samples);
  EXPECT_EQ(parse("--save_total_limit=None").output.save_total_limit, 0);
}

TEST(Flags, OldNamesSetTheSameOptions) {
  const TrainOptions options = parse(
      "--per_gpu_train_batch_size 3 --no_cuda --use_auth_token abc "
      "--evaluation_strategy epoch --validation_file v");
  EXPECT_EQ(options.batches.per_device_train_batch_size, 3);
  EXPECT_EQ(options.device.device, DeviceChoice::cpu);
  EXPECT_EQ(options.hub.token.reveal(), "abc");
  EXPECT_EQ(options.evaluation.strategy, Strategy::epoch);
  EXPECT_EQ(parse("--token abc --use_auth_token None").hub.token.reveal(), "abc");
  EXPECT_TRUE(parse("--use_auth_token").hub.token.empty());
  EXPECT_TRUE(parse("--use_auth_token True").hub.token.empty());
}

TEST(Flags, EachMistakeIsNamedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--lerning_rate 1", "unknown option --lerning_rate; did you mean --learning_rate?"},
      {"--tokenizer_nmae x", "did you mean --tokenizer_name?"},
      {"--save_st 1", "could be any of --save_steps, --save_strategy"},
      {"--seed", "--seed needs a value"},
      {"--seed --tf32", "--seed needs a value"},
      {"--seed 1 2", "argument 8, after --seed, is neither a flag nor a value"},
      {"--seed 1 run.yaml", "a file of flags must come first"},
      {"--lora_rank 8", "unknown option --lora_rank; use --lora_r"},
      {"--warmup_steps 2.5", "a whole number, or a share below 1"},
      {"-seed 1", "begins with one hyphen"},
      {"–seed 1", "begins with a long dash"},
      {"--output_dir “out”", "curly quotes"},
      {"--output_dir=", "--output_dir is empty"},
      {"--seed 1.5", "--seed is 1.5: expected a whole number"},
      {"--seed 1e30", "too large"},
      {"--learning_rate 3,5", "--learning_rate is \"3,5\": expected a number"},
      {"--learning_rate nan", "expected a number"},
      {"--learning_rate None", "expected a number"},
      {"--per_device_train_batch_size 0", "must be at least 1"},
      {"--adam_beta2 1", "must be below 1"},
      {"--warmup_ratio 20", "must be at most 1"},
      {"--save_steps 2.5", "a whole number, or a share below 1"},
      {"--tf32 maybe", "expected true or false"},
      {"--save_strategy epochs", "did you mean epoch?"},
      {"--eval_strategy best", "expected one of no, steps, epoch"},
      {"--report_to wandb tensorbord", "did you mean tensorboard?"},
      {"--deepspeed hf_cache/ds.json", "\"hf_cache/ds.json\": there is no such file"},
      {"--dataset_name beans --train_dir pets", "or --dataset_name, but not both"},
      {"--fp16 --bf16", "--bf16 contradicts --fp16"},
      {"--zero_stage 4", "must be at most 3"},
      {"--zero_stage 2 --offload_param", "--offload_param needs --zero_stage 3"},
      {"--task object-detection", "image-classification"},
      {"--fsdp full_shard auto_wrap", "--zero_stage"},
      {"--optim adamw_8bit", "only sgd and AdamW with 32-bit state"},
      {"--optim sgd --optim_args nesterov=true", "only momentum"},
      {R"(--accelerator_config {"split_batches":true})", "split_batches is true"},
      {"--lr_scheduler_type reduce_lr_on_plateau", "follow a metric"},
      {"--lr_scheduler_type cosine_with_min_lr", "needs either min_lr or min_lr_rate"},
      {"--lr_scheduler_type warmup_stable_decay", "needs num_decay_steps"},
      {R"(--lr_scheduler_kwargs {"power":2})", "the linear schedule has no argument \"power\""},
      {"--no_do_train", "nothing to do"},
      {"--model_name_or_path None", "give --model_name_or_path"},
      {"--train_file None", "training needs --train_file"},
      {"--eval_strategy steps --task question-answering", "evaluation needs --validation_file"},
      {"--do_predict", "prediction needs --test_file"},
      {"--logging_steps 0", "--logging_strategy steps needs --logging_steps above 0"},
      {"--num_train_epochs 0", "--num_train_epochs or --max_steps above 0"},
      {"--max_seq_length 128 --task question-answering", "--doc_stride 128 is the overlap"},
      {"--use_cpu --device cuda", "--use_cpu contradicts --device cuda"},
      {"--load_best_model_at_end", "needs --eval_strategy"},
      {"--validation_file v --eval_strategy epoch --early_stopping_patience 2",
       "--early_stopping_patience needs --metric_for_best_model"},
      {"--validation_file v --eval_strategy epoch --save_strategy best",
       "--save_strategy best needs --metric_for_best_model"},
  };
  for (const auto& [flags, cause] : cases) EXPECT_THAT(error_of(flags), HasSubstr(cause)) << flags;
}

TEST(Flags, ASpaceAfterALinesBackslashIsNamed) {
  for (const char* word : {" ", "\r", " --do_eval"}) {
    EXPECT_THAT(error_of("--seed 1", {word}), HasSubstr("after a backslash"));
  }
}

TEST(Flags, SeveralBadValuesAreListedTogether) {
  EXPECT_THAT(error_of("--seed x --use_dora"),
              AllOf(HasSubstr("--seed is"), HasSubstr("--use_dora is")));
}

TEST(Flags, NeutralValuesOfRefusedOptionsAreAccepted) {
  EXPECT_THAT(parse("--fp16 False --no_bf16 --label_smoothing_factor 0.0 --past_index -1 --fsdp= "
                    "--dataset_name None --report_to none")
                  .notes,
              IsEmpty());
}

TEST(Flags, AnOptionWithoutEffectIsNotedOnce) {
  EXPECT_THAT(parse("--pad_to_max_length --no_pad_to_max_length").notes,
              ElementsAre("--pad_to_max_length has no effect here: batches are never padded"));
  for (const char* flags :
       {"--local-rank=1",
        "--eval_steps 5",
        "--max_steps 5 --num_train_epochs 2",
        "--test_file x",
        "--warmup_steps 5 --warmup_ratio 0.1",
        "--lr_scheduler_type constant --warmup_steps 5",
        "--optim sgd --adam_beta1 0.5",
        "--optim_args a=b",
        "--metric_for_best_model f1",
        "--early_stopping_threshold 1",
        "--null_score_diff_threshold 1",
        "--group_by_length",
        "--train_sampling_strategy group_by_length",
        "--max_eval_samples 5",
        "--max_predict_samples 5",
        "--model_type llama",
        "--lora_alpha 16",
        "--use_peft false --lora_r 4",
        "--validation_split_percentage 3",
        "--save_only_model --keep_optimizer_last 1",
        "--dtype auto",
        "--bf16 --bf16_full_eval",
        "--save_strategy no --save_total_limit 2",
        "--model_name_or_path . --model_revision v2",
        "--model_name_or_path None --config_name c --ignore_mismatched_sizes"}) {
    EXPECT_THAT(parse(flags).notes, ElementsAre(HasSubstr("has no effect here: "))) << flags;
  }
}

TEST(Flags, ARunThatOnlyEvaluatesNamesTheTrainingOptions) {
  EXPECT_THAT(parse("--no_do_train --do_eval --validation_file v --learning_rate 1 --save_steps 5 "
                    "--resume_from_checkpoint c --output_dir o --per_device_eval_batch_size 2")
                  .notes,
              ElementsAre("no effect here, as --do_train is not given: --train_file, "
                          "--learning_rate, --save_steps"));
}

TEST(Flags, AUsualSquadCommandLineIsHonoured) {
  const TrainOptions options = parse(
      "--config_name c --tokenizer_name k --token SECRET --validation_file v --report_to wandb "
      "--learning_rate 4e-5 --warmup_ratio 0.2 --num_train_epochs 4 --max_seq_length 320 "
      "--doc_stride 64 --per_device_train_batch_size 32 --per_device_eval_batch_size 16 "
      "--save_strategy steps --save_steps 300 --save_total_limit 4 --evaluation_strategy steps "
      "--eval_steps 200 --eval_accumulation_steps 10 --logging_strategy steps --logging_steps 50 "
      "--load_best_model_at_end --metric_for_best_model exact_match --output_dir OUT "
      "--overwrite_output_dir --run_name NAME --seed 50 --deepspeed",
      {source_path("inputs/ds_config_zero1.json")});
  EXPECT_EQ(options.model.config_name + options.model.tokenizer_name, "ck");
  EXPECT_EQ(options.hub.token.reveal(), "SECRET");
  EXPECT_EQ(options.schedule.learning_rate, 4e-5);
  EXPECT_EQ(options.schedule.warmup_ratio, 0.2);
  EXPECT_EQ(options.batches.num_train_epochs, 4);
  EXPECT_EQ(options.task.question_answering.max_seq_length, 320);
  EXPECT_EQ(options.task.question_answering.doc_stride, 64);
  EXPECT_EQ(options.batches.per_device_train_batch_size, 32);
  EXPECT_EQ(options.batches.per_device_eval_batch_size, 16);
  EXPECT_EQ(options.saving.steps, 300);
  EXPECT_EQ(options.evaluation.steps, 200);
  EXPECT_EQ(options.logging.steps, 50);
  EXPECT_EQ(options.output.save_total_limit, 4);
  EXPECT_EQ(options.output.output_dir + options.output.run_name, "OUTNAME");
  EXPECT_EQ(options.best.metric, "exact_match");
  EXPECT_TRUE(options.do_eval && options.output.overwrite_output_dir);
  EXPECT_TRUE(options.best.load_best_model_at_end && options.best.greater_is_better);
  EXPECT_EQ(options.parallel.zero_stage, 1);
  EXPECT_EQ(options.seed, 50);
  EXPECT_TRUE(options.report.wandb);
  EXPECT_THAT(options.notes, ElementsAre(HasSubstr("--eval_accumulation_steps has no effect"),
                                         HasSubstr("sets --zero_stage 1")));
}

TEST(Flags, DefaultsFollowFromOtherFlagsAsInTrainer) {
  const std::string best = "--validation_file v --eval_strategy steps --load_best_model_at_end ";
  EXPECT_EQ(parse(best + "--logging_steps 20").evaluation.steps, 20);
  EXPECT_EQ(parse(best).best.metric, "loss");
  EXPECT_FALSE(parse(best).best.greater_is_better);
  EXPECT_EQ(parse(best + "--metric_for_best_model eval_f1").best.metric, "f1");
  EXPECT_FALSE(parse(best + "--metric_for f1 --greater_is_better no").best.greater_is_better);
  EXPECT_EQ(parse("--resume_from_checkpoint True").output.resume_from_checkpoint, "latest");
  EXPECT_EQ(parse("--resume_from_checkpoint False").output.resume_from_checkpoint, "");
  EXPECT_EQ(parse("--resume_from_checkpoint a/b").output.resume_from_checkpoint, "a/b");
  EXPECT_FALSE(parse("--train_sampling_strategy sequential").batches.shuffle);
  EXPECT_EQ(parse("--optim sgd --optim_args momentum=0.9").optimizer.momentum, 0.9);
}

TEST(FlagFile, EveryFieldOfTrainerIsKnownAndHasOurDefault) {
  const std::string flags = "--model_name_or_path m --do_train --train_file t";
  const TrainOptions theirs = parse_file(
      "all.json", read_file(source_path("tests/config/fixtures/trainer_defaults.json")), flags);
  const auto numbers = [](const TrainOptions& o) {
    return std::tuple(o.seed, o.schedule.kind, o.schedule.learning_rate, o.optimizer.kind,
                      o.optimizer.beta1, o.optimizer.beta2, o.optimizer.epsilon,
                      o.optimizer.weight_decay, o.optimizer.max_grad_norm, o.batches.max_steps,
                      o.batches.num_train_epochs, o.batches.per_device_train_batch_size,
                      o.batches.per_device_eval_batch_size, o.logging.strategy, o.logging.steps,
                      o.saving.strategy, o.saving.steps, o.evaluation.strategy);
  };
  EXPECT_EQ(numbers(theirs), numbers(parse("")));
}

TEST(FlagFile, JsonAndYamlSayTheSameAndFlagsOverrideThem) {
  const std::string json = R"({"model_name_or_path": "m", "do_train": true, "train_file": "t",
    "seed": 1, "learning_rate": 3e-5, "save_strategy": "no", "data_seed": null, "_why": "a test",
    "report_to": ["wandb", "tensorboard"], "deepspeed": {"zero_optimization": {"stage": 1}}})";
  const std::string yaml =
      "model_name_or_path: m\r\ndo_train: yes\r\ntrain_file: 't'\nseed: 1  # lucky\n"
      "learning_rate: 3e-5\nsave_strategy: no\ndata_seed:\nreport_to: [wandb, tensorboard]\n"
      "deepspeed:\n  zero_optimization:\n    stage: 1\n";
  for (const TrainOptions& options :
       {parse_file("A.JSON", json, "--seed 2"), parse_file("a.yaml", yaml, "--seed 2")}) {
    EXPECT_EQ(options.seed, 2);
    EXPECT_EQ(options.schedule.learning_rate, 3e-5);
    EXPECT_EQ(options.saving.strategy, Strategy::no);
    EXPECT_FALSE(options.data_seed);
    EXPECT_EQ(options.parallel.zero_stage, 1);
    EXPECT_THAT(join(options.notes), HasSubstr("--seed overrides"));
    EXPECT_TRUE(options.report.wandb && options.report.tensorboard);
  }
}

TEST(FlagFile, ErrorsNameTheFileAndThePlace) {
  EXPECT_THAT(file_error("a.yaml", "seed: 1\nsed: 2\n"),
              HasSubstr("a.yaml, line 2: unknown option \"sed\"; did you mean seed?"));
  EXPECT_THAT(file_error("a.yml", "\n\nseed: x\n"), HasSubstr("a.yml, line 3: seed is \"x\""));
  EXPECT_THAT(file_error("a.yaml", "seed: 1\nx: y: z\n"), HasSubstr("a.yaml, line 2, column"));
  EXPECT_THAT(file_error("a.yaml", "- seed\n"), HasSubstr("`name: value`"));
  EXPECT_THAT(file_error("a.yaml", "deepspeed: &a [*a]\n"), HasSubstr("nested too deeply"));
  EXPECT_THAT(file_error("a.json", R"({"seed": []})"), HasSubstr("a.json: seed is []"));
  EXPECT_THAT(file_error("a.json", "{\n\"seed\" 1}"), HasSubstr("a.json, line 2"));
  EXPECT_THAT(input_error_of([] { parse_train_options({"absent.yaml"}, 1); }),
              HasSubstr("absent.yaml"));
}

TEST(FlagFile, MayBeSavedAsEditorsDo) {
  const std::string flags =
      "\uFEFF{\r\n// Mine.\r\n\"model_name_or_path\": \"é\", \"train_file\": \"t\",\r\n"
      "\"do_train\": true, \"seed\": 7,\r\n}";
  const std::string yaml = "model_name_or_path: é\rtrain_file: t\rdo_train: true\rseed: 7\r";
  const ScratchFolder folder;
  for (const fs::path& file : {folder.write("a.json", encoded(flags, "UTF-16LE")),
                               folder.write("a.yaml.gz", gzipped(encoded(yaml, "WINDOWS-1252")))}) {
    const TrainOptions options = parse_train_options({file}, 1);
    EXPECT_EQ(options.seed, 7);
    EXPECT_EQ(options.model.model_name_or_path, "é");
  }
}

TEST(FlagFile, ASmallOneCannotFillTheMemory) {
  std::string bomb = "_0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  std::string wide = "_0: &a " + std::string(500'000, 'x') + "\n_1: [";
  for (int i = 1; i < 12; ++i) {
    bomb += fmt::format("_{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
    wide += "*a, *a, *a, *a, ";
  }
  EXPECT_THAT(file_error("a.yaml", bomb), HasSubstr("more than 100,000 values"));
  EXPECT_THAT(file_error("a.yaml", wide + "]"), HasSubstr("more than 16 MiB of text"));
  EXPECT_THAT(file_error("a.yaml", ","), HasSubstr("line 1, column 1: not valid YAML"));
  EXPECT_THAT(file_error("a.yaml", std::string(9999, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(file_error("a.json", std::string(2 << 20, ' ')), HasSubstr("larger than 1 MiB"));
}

TEST(Token, IsInNoMessageHoweverItIsMistyped) {
  const auto refused_quietly = AllOf(Not(HasSubstr("SECRET")), Not(HasSubstr("(no error)")));
  for (const char* flags :
       {"--tokn=SECRET", "--tokn SECRET", "--tok SECRET", "--tok=SECRET", "-token SECRET",
        "-token=SECRET", "—token=SECRET", "--tokenSECRET", "--token:SECRET", "token=SECRET",
        "--token a SECRET", "--token= SECRET", "--token “SECRET”", "--seed hf_SECRET",
        "--use_auth_tokn SECRET", "--token SECRET --seed x"}) {
    EXPECT_THAT(error_of(flags), refused_quietly) << flags;
  }
  EXPECT_THAT(error_of("", {"--token SECRET"}), refused_quietly);
  for (const char* text : {"token: \"SECRET\n\nx: \"", "token: SECRET: x", "token: *SECRET",
                           "seed: 1\ntoken:SECRET\n", "tokn: SECRET", "token: [SECRET, SECRET]",
                           "token SECRET", "seed: 1\n  token SECRET", "token: \"\\SECRET\""}) {
    EXPECT_THAT(file_error("a.yaml", text), refused_quietly) << text;
  }
  EXPECT_THAT(file_error("a.json", R"({"token": "SECRET)"), refused_quietly);
  EXPECT_THAT(notes_of("--hub_token SECRET"),
              AllOf(HasSubstr("--hub_token has no effect"), Not(HasSubstr("SECRET"))));
  EXPECT_THAT(join(parse_file("a.yaml", "token: SECRET1\ndo_eval: true",
                              "--token SECRET2 --config_name c --validation_file v")
                       .notes),
              AllOf(HasSubstr("--token overrides"), Not(HasSubstr("SECRET"))));
}

TEST(Flags, AnyValueOfAnyFlagIsTakenOrIsAnInputError) {
  Words flags;
  for (const std::string& word : words_of(train_help())) {
    if (word.starts_with("--") && word.find_first_of(".,;=") == std::string::npos) {
      flags.push_back(word);
    }
  }
  const Words values{"", "0", "1", "-1", "0.5", "1e99", "None", "true", "{", "{}", "steps", "\xff"};
  int taken = 0;
  for (uint64_t trial = 0; trial < 400; ++trial) {
    const RandomKey key = RandomKey(3).child(trial);
    const std::string& flag = flags[key.bits(0) % flags.size()];
    const std::string error = error_of(flag, {values[key.bits(1) % values.size()]});
    taken += error == "(no error)" ? 1 : 0;
    EXPECT_THAT(error, Not(HasSubstr("unknown option"))) << flag;
  }
  EXPECT_GT(taken, 100);
}

TEST(Help, ShowsEachOptionWithItsDefaultInAHundredColumns) {
  const std::string help = train_help();
  EXPECT_THAT(help, AllOf(HasSubstr("--learning_rate X"), HasSubstr("Default: 5e-05.")));
  std::istringstream lines(help);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 100) << line;
}

TEST(Help, TheReferencePageIsCurrent) {
  EXPECT_TRUE(read_file(source_path("docs/options.md")) == train_reference())
      << "run: build/bin/lockstep train --help=markdown > docs/options.md";
}

}  // namespace
}  // namespace lockstep::testing
