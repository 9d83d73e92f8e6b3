// OpenNMT's flags, and the parts of the loop that they set, without running a job.
#include <set>

#include "config/parsing.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/config/generate_options.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/optim/schedule.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/train/opennmt_log.hpp"
#include "lockstep/train/timetable.hpp"

namespace lockstep::testing {
namespace {

using ::testing::HasSubstr;

Json recorded(const char* part) {
  return read_json(source_path("tests/opennmt_jobs/fixtures/recorded.json")).at(part);
}

TrainOptions on_two_ranks(const std::string& line) {
  return parse_train_options(words_of(line), 2);
}

TrainOptions with_text(const std::string& flags) {
  return on_two_ranks("-train_src s -train_tgt t -valid_src vs -valid_tgt vt " + flags);
}

std::string refusal_of(const std::string& flags) {
  return input_error_of([&] { with_text(flags); });
}

TEST(OpenNmtFlags, HaveOpenNmtsDefaults) {
  const TrainOptions options = with_text("");
  EXPECT_TRUE(options.do_train && options.do_eval && options.batches.loss_by_example);
  EXPECT_EQ(options.batches.per_device_train_batch_size, 64);
  EXPECT_EQ(options.batches.max_steps, 100000);
  EXPECT_EQ(options.optimizer.kind, OptimizerKind::sgd);
  EXPECT_EQ(options.optimizer.max_grad_norm, 5);
  EXPECT_EQ(options.logging.steps, 50);
  EXPECT_EQ(options.evaluation.steps, 10000);
  EXPECT_EQ(options.saving.steps, 5000);
  EXPECT_EQ(options.opennmt->model, TranslatorConfig{});
  EXPECT_EQ(options.opennmt->corpus.source.longest, 50);
}

TEST(OpenNmtFlags, AreAllDeclared) {
  const std::string page = opennmt_reference();
  const size_t middle = page.find("## Translating");
  for (const auto& [part, text] : {std::pair{"train_flags", page.substr(0, middle)},
                                   {"translate_flags", page.substr(middle)}}) {
    for (const Json& flag : recorded(part)) {
      const std::string start = "`-" + flag.get<std::string>();
      EXPECT_TRUE(text.find(start + "`") != text.npos || text.find(start + " ") != text.npos)
          << flag << " of " << part;
    }
  }
}

TEST(OpenNmtFlags, HaveAReferencePageThatIsUpToDate) {
  EXPECT_TRUE(read_file(source_path("docs/opennmt-options.md")) == opennmt_reference())
      << "run the command at the top of the page";
}

TEST(OpenNmtFlags, TakeCurlyQuotesOffAndJoinWhatTheShellSplit) {
  const TrainOptions options =
      on_two_ranks("-data “my data/data” -save_model=‘data/model’ -pre_word_vecs_enc ”e.pt”");
  EXPECT_EQ(options.opennmt->corpus.prefix, "my data/data");
  EXPECT_EQ(options.output.output_dir, "data/model");
  EXPECT_EQ(options.opennmt->corpus.source.vectors, "e.pt");
  EXPECT_THAT(refusal_of("-save_model “model -layers 1"),
              HasSubstr("curly quote that is not closed"));
}

TEST(OpenNmtFlags, MixWithLockstepsOwnUnderEitherName) {
  const TrainOptions options = with_text(
      "--zero_stage 2 --bf16 -threads 3 --use_cpu --batch_size 7 --max_steps 9 -tensorboard");
  EXPECT_EQ(options.parallel.zero_stage, 2);
  EXPECT_EQ(options.parallel.dtype, DType::bf16);
  EXPECT_EQ(options.device.threads, 3);
  EXPECT_EQ(options.batches.per_device_train_batch_size, 7);
  EXPECT_EQ(options.batches.max_steps, 9);
  EXPECT_TRUE(options.report.tensorboard);
}

TEST(OpenNmtFlags, ComeFromAConfigThatTheCommandLineOverrides) {
  const ScratchFolder folder;
  const std::string file = folder.write("run.yaml", R"(data:
  news: {path_src: “a.de”, path_tgt: a.en, weight: 3, transforms: [filtertoolong]}
  talks: {path_src: b.de, path_tgt: b.en}
  valid: {path_src: v.de, path_tgt: v.en}
hidden_size: 64
bridge: 'true'
dropout: [0.2]
accum_count: [4]
gpu_ranks: [0, 1]
batch_size: 10
)");
  const TrainOptions options = on_two_ranks("-batch_size 20 -config " + file);
  const OpenNmtOptions& opennmt = *options.opennmt;
  EXPECT_EQ(options.batches.per_device_train_batch_size, 20);
  EXPECT_EQ(options.batches.gradient_accumulation_steps, 4);
  ASSERT_EQ(opennmt.corpus.train.size(), 2);
  EXPECT_EQ(opennmt.corpus.train[0].source, "a.de");
  EXPECT_EQ(opennmt.corpus.train[0].weight, 3);
  EXPECT_TRUE(opennmt.corpus.train[0].filtered && !opennmt.corpus.train[1].filtered);
  EXPECT_EQ(opennmt.version, 3);
  EXPECT_TRUE(opennmt.model.bridge);
  EXPECT_EQ(opennmt.model.embedding_dropout, 0.2F);
  EXPECT_EQ(on_two_ranks(file + " -opennmt_version 2").opennmt->model.embedding_dropout, 0);
}

TEST(OpenNmtFlags, AreRefusedWithTheReasonOrNamedAsWithoutEffect) {
  for (const auto& [flags, reason] : std::vector<std::pair<std::string, std::string>>{
           {"-encoder_type transformer", "only the LSTM encoders"},
           {"-copy_attn", "copy attention is not supported"},
           {"-enc_layers 3", "-enc_layers is 3 and -dec_layers is 2"},
           {"-accum_count 2 4 -accum_steps 0 100", "changes during the run"},
           {"-transforms sentencepiece", "apply sentencepiece to the files"},
           {"-optim adafactor", "the optimizers are"},
           {"-train_src a b", "one value for each file"},
           {"-data prefix", "give the data in one way"},
           {"-gpu_ranks 0 2", "names rank 2"},
           {"-train_steps 0", "a run needs an end"},
           {"-train_from nowhere.pt", "no such file"},
           {"--train_file rows.json", "give the data"},
           {"-rnn_sise 3", "did you mean --rnn_size"}}) {
    EXPECT_THAT(refusal_of(flags), HasSubstr(reason)) << flags;
  }
  for (const std::string name : {"attention_dropout", "warmup_steps", "adam_beta2", "heads"}) {
    EXPECT_THAT(join(with_text("-" + name + " 0").notes), HasSubstr(name + " has no effect"));
  }
}

TEST(OpenNmtFlags, OfATransformersConfigAreRefusedTogetherWithTheirLines) {
  const ScratchFolder folder;
  const std::string file = folder.write(
      "big.yml", "data: d\nheads: 8\nencoder_type: transformer\ndecoder_type: transformer\n");
  EXPECT_THAT(input_error_of([&] { on_two_ranks("-config " + file); }),
              ::testing::AllOf(HasSubstr("big.yml, line 3: encoder_type"),
                               HasSubstr("big.yml, line 4: decoder_type")));
}

TEST(OpenNmtFlags, TakeTheOptimizerFromOpenNmtsCheckpointUnlessItIsResetOrGiven) {
  const std::string from =
      "-train_from " + source_path("tests/opennmt_jobs/fixtures/model_step_150.pt").string();
  const TrainOptions kept = with_text(from);
  EXPECT_EQ(kept.optimizer.kind, OptimizerKind::adam);
  EXPECT_EQ(kept.schedule.learning_rate, 0.04);
  EXPECT_THAT(join(kept.notes), HasSubstr(": -optim adam -learning_rate 0.04"));
  EXPECT_EQ(with_text(from + " -learning_rate 0.01").schedule.learning_rate, 0.01);
  for (const char* reset : {"all", "keep_states"}) {
    EXPECT_EQ(with_text(from + " -reset_optim " + reset).optimizer.kind, OptimizerKind::sgd);
  }
}

TEST(OpenNmtFlags, GiveAdamTheEpsilonOfTheirVersion) {
  EXPECT_EQ(with_text("-optim adam").optimizer.epsilon, 1e-9);
  EXPECT_EQ(with_text("-optim adam -hidden_size 8").optimizer.epsilon, 1e-8);
  EXPECT_EQ(with_text("-optim adam -hidden_size 8 --adam_epsilon 1e-3").optimizer.epsilon, 1e-3);
}

TEST(OpenNmtFlags, GiveAPlanItsRanks) {
  EXPECT_EQ(parse_plan_options(words_of("-data d -world_size 4")).ranks, 4);
  EXPECT_THAT(
      input_error_of([] { parse_plan_options(words_of("-data d -world_size 4 --ranks 2")); }),
      HasSubstr("contradicts --ranks 2"));
}

TEST(OpenNmtFlags, LeaveGeneratesOwnAbbreviationsAlone) {
  const GenerateOptions own = parse_generate_options(words_of("m --prompt a --output x"));
  EXPECT_TRUE(own.output_file == "x" && !own.translation);
  EXPECT_EQ(parse_generate_options(words_of("-model m -src a")).translation->text_file, "pred.txt");
}

TEST(OpenNmtRates, AreOpenNmtsOwn) {
  const Json rates = recorded("rates");
  for (const auto& method : rates.at("methods").items()) {
    const Schedule schedule(with_text("-decay_method " + method.key()).schedule, 200000);
    for (size_t i = 0; i < method.value().size(); ++i) {
      const double wanted = method.value()[i];
      EXPECT_NEAR(schedule.rate(rates.at("steps")[i].get<int64_t>() - 1), wanted, 1e-12 * wanted)
          << method.key() << " at " << rates.at("steps")[i];
    }
  }
}

TEST(OpenNmtEarlyStopping, StopsWhereOpenNmtDoesAndNamesItsBestStep) {
  const BestModelOptions rule = with_text("-early_stopping 3").best;
  Log silent;
  for (const Json& run : recorded("stoppings")) {
    RunState state;
    for (const Json& figures : run.at("validations")) {
      ASSERT_FALSE(state.is_out_of_patience(rule)) << run;
      ++state.step;
      judge_jointly(state, {{"eval_perplexity", figures[0]}, {"eval_accuracy", figures[1]}}, rule,
                    silent);
    }
    EXPECT_TRUE(state.is_out_of_patience(rule)) << run;
    EXPECT_EQ(state.best->step, run.at("best").get<int64_t>()) << run;
  }
}

// Pairs of seeded lengths, which counts how often it is asked for one.
class RandomPairs final : public Dataset {
 public:
  RandomPairs(int64_t size, RandomKey key) : size_(size), key_(key) {}

  int64_t size() const override { return size_; }
  int64_t source(int64_t id) const { return 1 + (key_.child(0).bits(id) % 12); }
  int64_t tokens(int64_t id) const override { return source(id) + target_tokens(id); }
  int64_t target_tokens(int64_t id) const override {
    ++questions;
    return 2 + (key_.child(1).bits(id) % 3);
  }
  int64_t targets(int64_t id) const override { return target_tokens(id); }
  Batch batch(std::span<const int64_t>) const override { return {}; }
  std::string describe() const override { return ""; }
  std::vector<std::string> metric_names() const override { return {}; }
  Metrics score(const Outputs&, const fs::path&, const std::string&) const override { return {}; }

  mutable int64_t questions = 0;

 private:
  int64_t size_;
  RandomKey key_;
};

std::vector<int64_t> batch_of(Timetable& timetable, int64_t step) {
  const std::span<const int64_t> ids = timetable.examples_of(step);
  return {ids.begin(), ids.end()};
}

TEST(LengthPools, ShowEveryPairOnceAnEpochInBatchesThatKeepTheirBudget) {
  for (int seed = 0; seed < 60; ++seed) {
    const RandomKey key(seed);
    const RandomPairs data(1 + (key.bits(0) % 200), key);
    const BatchOptions options{.pool_batches = 1 + (key.bits(1) % 9), .in_tokens = seed % 2 == 1};
    const int64_t budget = 1 + (key.bits(2) % 50);
    Timetable timetable(options, data, budget, key);
    std::multiset<int64_t> seen;
    const int64_t steps = timetable.steps_per_epoch();
    for (int64_t step = (seed * steps) + 1; step <= (seed + 1) * steps; ++step) {
      const std::vector<int64_t> ids = batch_of(timetable, step);
      int64_t longest = 1;
      for (const int64_t id : ids) {
        if (options.in_tokens) longest = std::max({longest, data.source(id), data.targets(id) + 1});
        seen.insert(id);
      }
      EXPECT_TRUE(ids.size() == 1 || (!ids.empty() && std::ssize(ids) * longest <= budget)) << seed;
    }
    EXPECT_EQ(std::ssize(seen), data.size()) << seed;
    EXPECT_EQ(std::ssize(std::set(seen.begin(), seen.end())), data.size()) << seed;
  }
}

TEST(LengthPools, GiveBatchesOfLikeLengthThatChangeWithTheEpochAndNeedNoEarlierStep) {
  const RandomPairs data(2000, RandomKey(1));
  Timetable walked({.pool_batches = 100}, data, 20, RandomKey(2));
  Timetable jumped({.pool_batches = 100}, data, 20, RandomKey(2));
  const int64_t questions = data.questions;
  std::set<std::set<int64_t>> batches;
  for (int64_t step = 1; step <= 300; ++step) {
    const std::vector<int64_t> ids = batch_of(walked, step);
    const auto [shortest, longest] =
        std::ranges::minmax(ids, {}, [&](int64_t id) { return data.source(id); });
    EXPECT_LE(data.source(longest) - data.source(shortest), 1);
    batches.emplace(ids.begin(), ids.end());
  }
  EXPECT_EQ(batches.size(), 300);
  EXPECT_EQ(batch_of(jumped, 237), batch_of(walked, 237));
  EXPECT_EQ(data.questions, questions) << "a new epoch looked at the corpus again";
}

}  // namespace
}  // namespace lockstep::testing
