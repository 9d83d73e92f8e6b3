// Training and translating with OpenNMT's flags, as a user runs them.
#include <fmt/format.h>

#include <sstream>

#include "jobs/job.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/translator.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;

const std::string peers_model = "tests/opennmt_jobs/fixtures/model_step_150.pt";
const std::string on_one_thread = " --use_cpu --threads 1 ";
// The 24 validation pairs are the training data too.
const std::string small_corpus =
    " -train_src inputs/opennmt/valid.de -train_tgt inputs/opennmt/valid.en "
    "-valid_src inputs/opennmt/valid.de -valid_tgt inputs/opennmt/valid.en ";

class Translator : public Job {
 protected:
  Translator() { fs::create_directory_symlink(source_path("tests"), at("tests")); }

  static std::string command(const std::string& flags) {
    return "train" + on_one_thread + small_corpus +
           "-layers 1 -rnn_size 6 -word_vec_size 5 -report_every 1 -save_model out " + flags;
  }
  std::string fit(const std::string& flags, int ranks = 0) const {
    return succeed(command(flags), {.ranks = ranks});
  }
  // Returns the log.
  std::string translate(const std::string& flags, int ranks = 0) const {
    const Outcome outcome = run("generate" + on_one_thread + flags, {.ranks = ranks});
    EXPECT_THAT(outcome.codes, ::testing::Each(0)) << outcome.err;
    return outcome.err;
  }
  Json recorded(const char* part) const {
    return read_json(at("tests/opennmt_jobs/fixtures/recorded.json")).at(part);
  }
};

TEST_F(Translator, TrainsOnFromOpenNmtsCheckpointAsOpenNmtDoes) {
  for (int index = 0; const Json& peer : recorded("trainings")) {
    const std::string flags = peer.at("flags");
    const std::string folder = fmt::format("out-{}", ++index);
    SCOPED_TRACE(flags);
    succeed(fmt::format("train {} {} -opennmt_version 3 {} -save_model {}", on_one_thread,
                        small_corpus, flags, folder));
    expect_close(logged(folder, "eval_perplexity"), peer.at("perplexity").get<Numbers>(), 1e-4);
    expect_close(logged(folder, "eval_accuracy"), peer.at("accuracy").get<Numbers>(), 1e-4);
  }
}

TEST_F(Translator, TranslatesWithOpenNmtsCheckpointAsOpenNmtDoes) {
  for (int ranks = 2; const Json& peer : recorded("searches")) {
    const std::string flags = peer.at("flags");
    SCOPED_TRACE(flags);
    translate(
        fmt::format("-model {} -src inputs/opennmt/valid.de -with_score {}", peers_model, flags),
        std::exchange(ranks, 0));
    std::istringstream lines(text("pred.txt"));
    std::vector<std::string> texts;
    Numbers scores;
    for (std::string line; std::getline(lines, line);) {
      texts.push_back(line.substr(0, line.find('\t')));
      scores.push_back(std::stod(line.substr(line.find('\t'))));
    }
    EXPECT_EQ(texts, peer.at("texts").get<std::vector<std::string>>());
    EXPECT_THAT(scores, ::testing::Pointwise(::testing::DoubleNear(1e-4),
                                             peer.at("scores").get<Numbers>()));
  }
}

TEST_F(Translator, KeepsALineForEachSourceAndScoresThem) {
  folder_.write("source",
                "\xEF\xBB\xBF"
                "der hund sieht die katze .\r\n\r\ndie frau ruft den koch .");
  const std::string files = "-model " + peers_model + " -src source ";
  translate(files + "-output first");
  EXPECT_THAT(text("first"), ::testing::MatchesRegex("[^\n]+\n\n[^\n]+\n"));
  EXPECT_THAT(translate(files + "-tgt first -n_best 2"), HasSubstr("BLEU: 100.00"));
  EXPECT_EQ(count_of(text("pred.txt"), "\n"), 6);
  expect_failure(run("generate " + files + "-tgt first -output first"), 2, {"would replace"});
  const Outcome unequal = run("generate " + files + "-tgt inputs/opennmt/valid.en");
  EXPECT_THAT(unequal.err, HasSubstr("source has 3 lines, but inputs/opennmt/valid.en has 24"));
}

TEST_F(Translator, LooksUpTheWordThatReplacesAnUnknownOne) {
  folder_.write("source", "zorro sieht die katze .\rder hund sieht diego .\r");
  const std::string flags =
      "-model " + peers_model + " -src source -replace_unk -phrase_table table";
  folder_.write("table", "der hund|||the hound\nzorro ||| the fox\n");
  translate(flags);
  EXPECT_EQ(text("pred.txt"), "the fox sees the cat .\nthe dog sees diego .\n");
  folder_.write("table", "\nzorro ||| the fox ||| 0.5\n");
  EXPECT_THAT(run("generate " + flags).err, HasSubstr("table, line 2: expected WORD|||"));
}

TEST_F(Translator, PrintsOpenNmtsLinesAndKeepsTheLastCheckpoints) {
  const std::string log = fit(
      "-train_steps 6 -valid_steps 3 -save_checkpoint_steps 2 -keep_checkpoint 2 -log_file lines");
  for (const std::string& lines : {log, text("lines")}) {
    EXPECT_THAT(lines, ContainsRegex("Step  2/    6; acc: +[0-9.]+; ppl: +[0-9.]+; xent: [0-9.]+; "
                                     "lr: 1.00000; +[0-9]+/ *[0-9]+ tok/s; +[0-9]+ sec\n"));
    EXPECT_EQ(count_of(lines, "\nValidation perplexity: "), 2);
    EXPECT_EQ(count_of(lines, "\nValidation accuracy: "), 2);
  }
  EXPECT_THAT(checkpoints("out"), ElementsAre(4, 6));
  translate("-model out_step_4.pt -src inputs/opennmt/valid.de -max_length 3");
  EXPECT_EQ(count_of(text("pred.txt"), "\n"), 24);
}

TEST_F(Translator, DividesByTokensOrBySentences) {
  const std::string one_batch = "-train_steps 1 -max_grad_norm 0 ";
  fit(one_batch + "-save_model sents");
  fit(one_batch + "-save_model tokens -normalization tokens");
  const std::string targets = text("inputs/opennmt/valid.en");
  const double words_and_ends = count_of(targets, " ") + (2 * 24);
  expect_close(logged("sents", "loss"), logged("tokens", "loss"));
  expect_close(logged("sents", "grad_norm"),
               {logged("tokens", "grad_norm")[0] * words_and_ends / 24});
}

TEST_F(Translator, GivesOneCurveForOneGlobalBatchInSentencesOrTokens) {
  for (const auto& [unit, size] : {std::pair{"sents", 2}, {"tokens", 12}}) {
    const std::string flags =
        fmt::format("-train_steps 14 -batch_type {} -save_model {}", unit, unit);
    fit(fmt::format("{}-1 -batch_size {}", flags, 4 * size));
    fit(fmt::format("{}-2 -batch_size {} -accum_count 2 --zero_stage 2", flags, size), 2);
    for (const char* metric : {"loss", "eval_perplexity"}) {
      expect_close(logged(fmt::format("{}-2", unit), metric),
                   logged(fmt::format("{}-1", unit), metric), 1e-4);
    }
  }
}

TEST_F(Translator, ResumesWithTheSameBatchesAndTheSamePatience) {
  const std::string flags =
      "-train_steps 12 -batch_size 5 -optim adam -learning_rate 0.01 -save_checkpoint_steps 5 "
      "-report_every 3 ";
  fit(flags);
  fit(flags + "-train_from out_step_5.pt -save_model again");
  EXPECT_EQ(weights("again/model.safetensors"), weights("out/model.safetensors"));
  EXPECT_EQ(logged("again", "perplexity"), logged("out", "perplexity"));

  // With no learning, every validation after the first is a tie.
  const std::string stalling =
      "-learning_rate 0 -valid_steps 1 -early_stopping 4 -save_checkpoint_steps 3 -train_steps 9 ";
  EXPECT_THAT(fit(stalling + "-save_model whole"), HasSubstr("Best model found at step 1"));
  copy_as_if_killed("whole", 3, "killed");
  EXPECT_THAT(fit(stalling + "-save_model killed"),
              AllOf(HasSubstr("Stalled patience: 1/4"), Not(HasSubstr("patience: 3/4"))));
  EXPECT_THAT(checkpoints("killed"), ElementsAre(3, 5));
}

TEST_F(Translator, CountsOnFromTheStepOfOpenNmtsCheckpoint) {
  const std::string flags = "-train_from " + peers_model + " -learning_rate 0.1 -train_steps ";
  expect_failure(run(command(flags + "150")), 2, {"it is at step 150"});
  fit(flags + "152 -start_decay_steps 152");
  EXPECT_THAT(steps_with("out", "loss"), ElementsAre(151, 152));
  EXPECT_THAT(logged("out", "learning_rate"), ElementsAre(0.1, 0.05));
}

TEST_F(Translator, PassesAThousandEpochBoundariesOnThreeRanks) {
  // In every other step, one rank has no pair.
  folder_.write("five.de", "a b\nc\nb a c\na\nb\n");
  folder_.write("five.en", "x\ny z\nz\nx\ny\n");
  fit("-train_src five.de -train_tgt five.en -batch_size 1 -world_size 3 -train_steps 2002 "
      "-learning_rate 0.1 -report_every 1001",
      3);
  EXPECT_EQ(number("out/train_results.json", "epoch"), 1001);
  EXPECT_LT(logged("out", "loss")[1], logged("out", "loss")[0]);
}

TEST_F(Translator, WrapsAroundTenPairsForTwoHundredStepsOnTwoRanks) {
  std::string source;
  for (int pair = 0; pair < 10; ++pair) source += fmt::format("w{} w{}\n", pair, pair / 2);
  folder_.write("ten", source);
  EXPECT_THAT(fit("-train_src ten -train_tgt ten -world_size 2 -gpu_ranks 0 1 -train_steps 200", 2),
              HasSubstr("Step 200/  200"));
}

TEST_F(Translator, RefusesAWorldThatWasNotLaunchedWithTheRightLine) {
  expect_failure(run(command("-world_size 2 -gpu_ranks 0")), 2,
                 {"1 rank was started", "mpirun -np 2", "srun --mpi=pmix --ntasks=2"});
  expect_failure(run(command("-world_size 2 -gpu_ranks 0 1"), {.ranks = 3}), 2,
                 {"3 ranks were started", "--ntasks=2", "-world_size 3"});
}

TEST_F(Translator, LeavesAFrozenTableAsItsVectorsFilledIt) {
  folder_.write("words", "a b c\nd e\n");
  folder_.write("vectors", "a 1 2 3 4\nc 5 6 7 8\ne 9 1 2 3\n");
  const std::string log =
      fit("-train_src words -train_tgt words -word_vec_size 6 -src_embeddings vectors "
          "-freeze_word_vecs_enc -optim adam -learning_rate 0.1 -train_steps 10");
  EXPECT_THAT(log, AllOf(HasSubstr("3/5 words"), HasSubstr("width 4"), HasSubstr("width 6")));
  std::vector<float> table(7 * 6);
  open_safetensors(at("out"))->read(std::string(source_table_name), 0, host_view(table));
  EXPECT_THAT(std::span(table).subspan(2 * 6, 4), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(std::span(table).subspan(3 * 6, 4), ElementsAre(0, 0, 0, 0));
  const std::string moments = text("out/checkpoint-10/optimizer.h5");
  EXPECT_EQ(count_of(moments, std::string(source_table_name)), 0);
  EXPECT_GT(count_of(moments, std::string(target_table_name)), 0);
}

TEST_F(Translator, SavesAmongTheUsersFilesAndReplacesNone) {
  folder_.write("data/config.json", "the user's");
  expect_failure(run(command("-train_steps 1 -save_model data")), 2, {"would replace config.json"});
  fit("-train_steps 1 -save_model data/model");
  EXPECT_EQ(text("data/config.json"), "the user's");
  EXPECT_THAT(checkpoints("data/model"), ElementsAre(1));
}

}  // namespace
}  // namespace lockstep::testing
