// Sequence-to-sequence jobs that are evaluated by the text that they generate.
#include <fmt/core.h>

#include "job.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep::testing {
namespace {

const std::string rows = "inputs/seq2seq/train.csv";

class Seq2SeqJob : public Job {
 protected:
  // Learns its first six rows by heart, and is evaluated on them.
  static std::string learning(const std::string& flags) {
    return fmt::format(
        "train --use_cpu --threads 1 --config_name inputs/seq2seq/tiny-t5 --config_overrides "
        "d_model=32,d_kv=8,d_ff=32,num_layers=1,num_decoder_layers=1 --do_train --train_file {0} "
        "--validation_file {0} --max_train_samples 6 --max_eval_samples 6 --learning_rate 1e-2 "
        "--lr_scheduler_type constant --predict_with_generate --max_target_length 24 "
        "--output_dir out {1}",
        rows, flags);
  }
  static std::string evaluating(const std::string& flags) {
    return "train --use_cpu --threads 1 --model_name_or_path out --predict_with_generate "
           "--max_target_length 24 " +
           flags;
  }
  // The flag for a scorer that is this shell script.
  std::string scorer(const std::string& script) const {
    fs::permissions(folder_.write("score.sh", "#!/bin/sh\n" + script), fs::perms::owner_all);
    return " --metric_command ./score.sh ";
  }
};

TEST_F(Seq2SeqJob, ALongTargetIsGeneratedWholeDuringTrainingAndAfter) {
  // More tokens than the 20 of transformers' default. None comes twice, so they are quickly learnt.
  folder_.write("long.csv",
                "command,formula\ngo,zyxwvutsrqponmlkjihgfedcba kitchen garden garage library\n");
  succeed(
      learning("--train_file long.csv --validation_file long.csv --max_target_length 64 "
               "--max_steps 160 --eval_strategy steps --eval_steps 160"));
  EXPECT_THAT(logged("out", "eval_exact_match"), ElementsAre(100));
  EXPECT_GE(number("out/eval_results.json", "eval_gen_len"), 30);
  for (const char* metric : {"eval_exact_match", "eval_bleu", "eval_chrf", "eval_rougeLsum"}) {
    EXPECT_EQ(number("out/eval_results.json", metric), 100) << metric;
  }
  EXPECT_EQ(number("out/eval_results.json", "eval_capped_samples"), 0);

  const std::string log = succeed(evaluating(
      "--do_eval --validation_file long.csv --generation_max_length 20 --output_dir capped"));
  EXPECT_THAT(log, HasSubstr("--generation_max_length 20 is too short for the targets of 1 row"));
  EXPECT_EQ(number("capped/eval_results.json", "eval_capped_samples"), 1);
  EXPECT_EQ(number("capped/eval_results.json", "eval_gen_len"), 19);
  EXPECT_EQ(number("capped/eval_results.json", "eval_exact_match"), 0);
}

TEST_F(Seq2SeqJob, ATargetThatTheVocabularyCannotSpellIsNotAnExactMatch) {
  folder_.write("braces.csv", "command,formula\nkitchen,G {a}\ngarden,G a\n");
  const std::string log =
      succeed(learning("--train_file braces.csv --validation_file braces.csv --do_eval --max_steps "
                       "160 --config_overrides d_model=32,d_kv=8,d_ff=32,num_layers=1"));
  EXPECT_THAT(log, HasSubstr(R"("{" in 1 row, "}" in 1 row (first: braces.csv, line 2))"));
  EXPECT_THAT(text("out/eval_predictions.jsonl"),
              HasSubstr(R"({"source":"kitchen","reference":"G {a}","prediction":"G a",)"));
  EXPECT_EQ(number("out/eval_results.json", "eval_exact_match"), 50);
}

TEST_F(Seq2SeqJob, EveryLayoutGeneratesTheSameTexts) {
  succeed(learning("--max_steps 40"));
  for (const std::string beams : {"1", "3"}) {
    const auto predictions = [&](const std::string& layout, int ranks) {
      succeed(evaluating(fmt::format("--do_eval --validation_file {} --max_eval_samples 7 "
                                     "--num_beams {} --output_dir scored {}",
                                     rows, beams, layout)),
              {.ranks = ranks});
      return text("scored/eval_predictions.jsonl");
    };
    const std::string alone = predictions("--per_device_eval_batch_size 1", 0);
    EXPECT_EQ(count_of(alone, "\n"), 7);
    EXPECT_EQ(predictions("--per_device_eval_batch_size 2", 2), alone);
    EXPECT_EQ(predictions("--zero_stage 3", 3), alone);
    EXPECT_EQ(predictions("--pipeline_parallel_size 3", 3), alone);
    EXPECT_EQ(predictions("--pipeline_parallel_size 2 --per_device_eval_batch_size 2", 4), alone);
  }
}

TEST_F(Seq2SeqJob, ATestFileWithoutTargetsGetsALineForEachRow) {
  folder_.write("two.csv", "command,formula\nkitchen,F a\ngarden,G b\n");
  folder_.write("test.jsonl", "{\"id\": 1, \"command\": \"garden\"}\n{\"command\": \"kitchen\"}\n");
  const std::string job =
      learning("--train_file two.csv --do_predict --test_file test.jsonl --max_steps 60");
  expect_failure(run(job + " --no_predict_with_generate"), 2,
                 {"test.jsonl", "--predict_with_generate"});
  succeed(job, {.ranks = 3});
  EXPECT_EQ(text("out/generated_predictions.txt"), "G b\nF a\n");
  EXPECT_THAT(text("out/predict_results.json"), HasSubstr("predict_gen_len"));
  EXPECT_THAT(text("out/predict_results.json"), Not(HasSubstr("bleu")));
}

TEST_F(Seq2SeqJob, TheLongestSourcesAndTheLongestTargetsFitTogether) {
  const auto words = [](int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += " kitchen";
    return text;
  };
  folder_.write("uneven.csv", fmt::format("a,b\n{},F\nF,{}\n", words(90), words(80)));
  succeed(
      learning("--train_file uneven.csv --validation_file uneven.csv --do_eval --max_steps 2 "
               "--max_target_length 99 --per_device_train_batch_size 1 "
               "--per_device_eval_batch_size 1 --num_beams 4"));
  EXPECT_EQ(count_of(text("out/eval_predictions.jsonl"), "\n"), 2);
}

TEST_F(Seq2SeqJob, ThePlanCountsTheKeysAndValuesOfTheSearch) {
  const auto peak = [&](const std::string& flags) {
    const std::string plan = succeed(
        "plan --use_cpu --config_name inputs/seq2seq/tiny-t5 --do_eval --json "
        "--predict_with_generate --num_beams 16 --max_source_length 32 " +
        flags);
    return parse_json(plan, "the plan")["ranks"][0]["peak_bytes"].get<double>();
  };
  // 8 rows of 16 beams, 1,024 more tokens, and 2 layers of 64 keys and 64 values in f32.
  constexpr double more = 8 * 16 * 1024 * 2 * 128 * 4;
  for (const std::string data : {"", " --validation_file inputs/seq2seq/validation.csv"}) {
    EXPECT_NEAR(
        peak("--generation_max_length 1124" + data) - peak("--generation_max_length 100" + data),
        more, more / 10);
  }
}

TEST_F(Seq2SeqJob, EachStageCachesItsOwnLayersAndTheHostHoldsTheLogits) {
  folder_.write("beams.json", R"({"num_beams": 3})");
  const auto buffers = [&](const std::string& flags) {
    const Json plan = parse_json(
        succeed("plan --config_name inputs/seq2seq/tiny-t5 --do_eval --json "
                "--predict_with_generate --generation_config beams.json --max_source_length 32 "
                "--generation_max_length 11 --config_overrides vocab_size=1000 " +
                flags),
        "the plan");
    Numbers bytes;
    for (const Json& rank : plan["ranks"]) bytes.push_back(rank["buffers_bytes"]);
    return bytes;
  };
  // 8 rows of 3 beams; 32 + 10 tokens of 64 keys and 64 values, or 1,000 logits, in f32.
  constexpr double layer = 24 * 42 * 128 * 4;
  constexpr double logits = 24 * 1000 * 4;
  const std::string cut =
      R"( --ranks 3 --device_map {"":2,"shared":0,"encoder":0,"decoder.block.0":1})";
  EXPECT_THAT(buffers("--device cuda"), ElementsAre(2 * layer));
  EXPECT_THAT(buffers("--device cuda" + cut), ElementsAre(0, layer, layer));
  EXPECT_THAT(buffers("--use_cpu"), ElementsAre((2 * layer) + logits));
  EXPECT_THAT(buffers("--use_cpu" + cut),
              ElementsAre(2 * logits, layer + (2 * logits), layer + (2 * logits)));
}

TEST_F(Seq2SeqJob, AStageThatBeginsInsideTheDecoderGeneratesTheSameTexts) {
  const std::string job =
      "train --use_cpu --threads 1 --config_name inputs/seq2seq/tiny-t5 --config_overrides "
      "num_decoder_layers=4,tie_word_embeddings=false --do_eval --validation_file " +
      rows +
      " --max_eval_samples 3 --predict_with_generate --num_beams 2 --generation_max_length 8 ";
  succeed(job + "--output_dir whole");
  succeed(
      job + R"(--output_dir cut --device_map {"":2,"shared":0,"encoder":0,"decoder.block.0":1})",
      {.ranks = 3});
  EXPECT_EQ(text("cut/eval_predictions.jsonl"), text("whole/eval_predictions.jsonl"));
}

TEST_F(Seq2SeqJob, APlanWithoutDataTakesTheLimitOfTheValidationTargets) {
  const auto activations = [&](const std::string& flags) {
    return parse_json(
               succeed("plan --use_cpu --config_name inputs/seq2seq/tiny-t5 --do_eval --json "
                       "--max_source_length 8 " +
                       flags),
               "the plan")["ranks"][0]["activations_bytes"]
        .get<int64_t>();
  };
  EXPECT_EQ(activations("--val_max_target_length 900"), activations("--max_target_length 900"));
}

TEST_F(Seq2SeqJob, LabelSmoothingKeepsTheLossAboveTheEntropyOfTheLabels) {
  succeed(learning("--max_train_samples 1 --max_steps 60 --logging_steps 1"));
  EXPECT_LT(logged("out", "loss").back(), 0.2);
  succeed(
      learning("--max_train_samples 1 --max_steps 60 --logging_steps 1 --output_dir smooth "
               "--label_smoothing_factor 0.2"));
  // With 0.2 spread over 97 tokens, the entropy is 1.396.
  EXPECT_NEAR(logged("smooth", "loss").back(), 1.5, 0.105);
  expect_failure(run(training("--label_smoothing_factor 0.1")), 2, {"question-answering"});
}

TEST_F(Seq2SeqJob, ATextMetricNeedsGeneration) {
  expect_failure(
      run(learning(
          "--no_predict_with_generate --eval_strategy epoch --metric_for_best_model bleu")),
      2, {"bleu", "add --predict_with_generate"});
  expect_failure(run(learning("--eval_strategy epoch --metric_for_best_model f1")), 2,
                 {"f1", "rougeLsum"});
}

TEST_F(Seq2SeqJob, AUsersScorerChoosesTheBestModel) {
  // Its first call is the trial, and it likes its third best.
  const std::string flag = scorer(R"(echo >> calls; echo loading
env | grep -q -e ^PMIX_ -e ^OMPI_COMM && exit 9
echo "{\"liking\": $(($(wc -l < calls) == 3)), \"rows\": $(wc -l < "$1"), \"sub_total\": 0.5}")");
  const std::string log =
      succeed(learning(flag + "--max_steps 3 --eval_strategy steps --eval_steps 1 "
                              "--load_best_model_at_end --metric_for_best_model liking"),
              {.ranks = 2});
  EXPECT_THAT(logged("out", "eval_liking"), ElementsAre(0, 1, 0));
  EXPECT_THAT(log, HasSubstr("checkpoint-2 (eval_liking 1.0000)"));
  EXPECT_EQ(number("out/eval_results.json", "eval_rows"), 6);
  EXPECT_EQ(number("out/eval_results.json", "eval_sub_total"), 0.5);
  EXPECT_FALSE(fs::exists(at("out/trial_predictions.jsonl")));
}

TEST_F(Seq2SeqJob, AStopWhileTheScorerRunsSavesAndIsNoFailure) {
  // It signals the run at its first call and does not end; at its third it dies of the same signal,
  // as under a scheduler that signals every process of a job.
  folder_.write("score.sh", R"(echo >> calls
case $(wc -l < calls) in
  1) kill -USR1 $PPID; sleep 1000;;
  3) kill -TERM $PPID $$;;
esac
echo '{"mine": 1}'
)");
  folder_.write("flags.json", R"({"metric_command": ". ./score.sh"})");
  const std::string job = learning("--max_steps 3 --eval_strategy steps --eval_steps 2")
                              .replace(0, 5, "train flags.json");
  expect_failure(run(job, {.ranks = 2}), 75, {"before training", "SIGUSR1"});
  expect_failure(run(job, {.ranks = 2}), 75, {"at step 2 of 3", "SIGTERM"});
  EXPECT_THAT(succeed(job, {.ranks = 2}), HasSubstr("resuming from out/checkpoint-2"));
  EXPECT_THAT(steps_with("out", "eval_mine"), ElementsAre(2, 3));
}

TEST_F(Seq2SeqJob, ABrokenScorerStopsAllRanksBeforeTheFirstStep) {
  const auto expect_stop = [&](const std::string& script, int code,
                               const std::vector<std::string>& causes,
                               const std::string& flags = "", int ranks = 0) {
    const Outcome outcome = run(learning(scorer(script) +
                                         "--eval_strategy epoch --logging_steps 1 "
                                         "--metric_for_best_model mine " +
                                         flags),
                                {.ranks = ranks});
    expect_failure(outcome, code, causes);
    EXPECT_THAT(outcome.out, Not(HasSubstr("grad_norm")));
  };
  expect_stop("echo no module named spot >&2; exit 3", 1, {"exited with 3", "no module named spot"},
              "", 2);
  expect_stop("sleep 1000", 1, {"timeout of 0.2 s"}, "--metric_command_timeout 0.2");
  expect_stop("echo 0.5", 1, {"no JSON object", "0.5"});
  expect_stop(R"(echo '{"mine": "high"}')", 1, {"\"mine\"", "not a number"});
  expect_stop(R"(echo '{"loss": 1}')", 1, {"may not name a metric \"loss\""});
  expect_stop(R"(echo '{"yours": 1}')", 2, {"--metric_for_best_model mine", "yours"});
}

}  // namespace
}  // namespace lockstep::testing
