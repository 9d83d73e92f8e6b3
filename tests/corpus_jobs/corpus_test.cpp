// Whole runs from a parallel corpus, as text and as OpenNMT's .pt files.
#include "jobs/job.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;

class TranslatorData : public Job {
 protected:
  TranslatorData() { fs::copy(source_path("tests/tasks/fixtures/opennmt"), at("data")); }

  static std::string command(const std::string& flags) {
    return "train --use_cpu --threads 1 -layers 1 -rnn_size 4 -report_every 1 -save_model out " +
           flags;
  }
};

TEST_F(TranslatorData, OfPreprocessTrainsOnTwoRanksAsItsTextDoesOnOne) {
  const std::string recipe =
      "-accum_count 1 -pre_word_vecs_enc “data/embeddings.enc.pt” -src_word_vec_size 3 "
      "-tgt_word_vec_size 5 -fix_word_vecs_enc -fix_word_vecs_dec -save_checkpoint_steps 4 "
      "-train_steps 8 -model_type text -encoder_type rnn -decoder_type rnn -rnn_type LSTM "
      "-global_attention dot -global_attention_function softmax -early_stopping 10 -optim sgd "
      "-learning_rate 0.5 -valid_steps 4 -dropout .2 -attention_dropout .3 ";
  EXPECT_THAT(
      succeed(command(recipe + "-data “data/data” -batch_size 2 -world_size 2 -gpu_ranks 0 1"),
              {.ranks = 2}),
      AllOf(HasSubstr("training data: 12 pairs"), HasSubstr("source vectors: 9/10 words")));
  succeed(command(recipe +
                  "-train_src data/train.src -train_tgt data/train.tgt -valid_src data/valid.src "
                  "-valid_tgt data/valid.tgt -src_seq_length 7 -tgt_seq_length 7 "
                  "-tgt_vocab_size 6 -batch_size 4 -save_model text"));
  for (const char* metric : {"loss", "eval_perplexity"}) {
    expect_close(logged("out", metric), logged("text", metric));
  }
}

TEST_F(TranslatorData, OfUnequalLengthIsRefusedWithBothCountsOnEveryRank) {
  folder_.write("words", "a b c\nd e\n");
  folder_.write("longer", "x\ny\nz\n");
  for (const std::string flags :
       {"-train_src words -train_tgt longer",
        "-train_src words -train_tgt words -valid_src words -valid_tgt longer"}) {
    expect_failure(run(command(flags), {.ranks = 2}), 2,
                   {"words has 2 lines", "longer has 3 lines"});
  }
}

}  // namespace
}  // namespace lockstep::testing
