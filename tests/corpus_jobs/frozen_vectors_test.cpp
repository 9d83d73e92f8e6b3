// Whole runs with frozen word vectors.
#include "jobs/job.hpp"
#include "lockstep/checkpoint/frozen_file.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/translator.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;

// Five source words, three of which have vectors of width 4, in a table of width 6.
class FrozenVectors : public Job {
 protected:
  FrozenVectors() {
    folder_.write("src", "a b c d e\na b c d\na b c\na b\na\n");
    folder_.write("tgt", "x y\ny z\nz\nx x\ny\n");
    folder_.write("glove.txt", "a 1 2 3 4\nc 5 6 7 8\ne 9 8 7 6\n");
  }

  static std::string ten_steps(const std::string& folder, const std::string& flags = "") {
    return "train -train_src src -train_tgt tgt -valid_src src -valid_tgt tgt -src_embeddings "
           "glove.txt -freeze_word_vecs_enc -word_vec_size 6 -rnn_size 4 -layers 1 -batch_size 2 "
           "-optim adam -learning_rate 0.01 -train_steps 10 -save_checkpoint_steps 2 -seed 1 "
           "--use_cpu --threads 1 -save_model " +
           folder + " " + flags;
  }

  static std::vector<float> table_in(const WeightSource& source) {
    std::vector<float> values(size_t{7} * 6);
    source.read(std::string(source_table_name), 0, host_view(values));
    return values;
  }
  bool holds_table(const fs::path& file) const {
    return std::ranges::any_of(open_tensor_file(at(file))->tensors(), [](const TensorInfo& info) {
      return info.name.starts_with(source_table_name);
    });
  }
};

TEST_F(FrozenVectors, AreReportedStayAsTheyWereAndHaveNoOptimizerState) {
  EXPECT_THAT(succeed(ten_steps("out")),
              AllOf(HasSubstr("3/5 words"), HasSubstr("stay zero: b, d"),
                    HasSubstr("width 4, and the model's table has width 6")));
  const std::vector<float> table = table_in(*open_safetensors(at("out")));
  const std::span<const float> a_and_b = std::span(table).subspan(12, 12);
  EXPECT_THAT(a_and_b, ElementsAre(1, 2, 3, 4, Not(0), Not(0), 0, 0, 0, 0, Not(0), Not(0)));
  EXPECT_EQ(table, table_in(*open_checkpoint_weights(at("out/checkpoint-2"))));
  EXPECT_NE(weights("out/checkpoint-2/model.h5"), weights("out/checkpoint-10/model.h5"));
  EXPECT_EQ(weights("out/checkpoint-10/optimizer.h5").size(),
            2 * weights("out/checkpoint-10/model.h5").size());
  EXPECT_FALSE(holds_table("out/checkpoint-10/model.h5"));
  EXPECT_EQ(fs::hard_link_count(at("out/checkpoint-10/frozen.h5")), 5);
}

TEST_F(FrozenVectors, AreLeftAloneByWeightDecayAndAreWholeAfterZeroHasSplitThem) {
  succeed(ten_steps("unmoved", "-train_steps 1 -learning_rate 0"));
  succeed(ten_steps("out", "--zero_stage 3 --weight_decay 0.1"), {.ranks = 2});
  const std::vector<float> table = table_in(*open_safetensors(at("unmoved")));
  EXPECT_EQ(table_in(*open_safetensors(at("out"))), table);
  EXPECT_EQ(table_in(*open_checkpoint_weights(at("out/checkpoint-10"))), table);
  EXPECT_FALSE(holds_table("out/checkpoint-10/optimizer.h5"));
}

TEST_F(FrozenVectors, OutliveRotationAMoveAResumePruningAndExport) {
  succeed(ten_steps("whole"), {.ranks = 2});
  succeed(ten_steps("first", "-keep_checkpoint 2 -train_steps 6"), {.ranks = 2});
  fs::rename(at("first"), at("moved"));
  fs::remove(at("glove.txt"));
  succeed(ten_steps("moved", "-keep_checkpoint 3"), {.ranks = 2});
  EXPECT_TRUE(text("moved/model.safetensors") == text("whole/model.safetensors"));
  EXPECT_THAT(checkpoints("moved"), ElementsAre(6, 8, 10));
  EXPECT_EQ(fs::hard_link_count(at("moved/checkpoint-10/frozen.h5")), 3);

  succeed("prune moved");
  EXPECT_THAT(succeed("inspect moved"), HasSubstr("the frozen weights"));
  fs::rename(at("moved/checkpoint-10"), at("alone"));
  fs::remove_all(at("moved"));
  succeed("export alone exported");
  EXPECT_EQ(weights("exported/model.safetensors"), weights("whole/model.safetensors"));
  EXPECT_EQ(text("exported/source_vocabulary.txt"), "<unk>\n<blank>\na\nb\nc\nd\ne\n");
  for (const std::string model : {"alone", "whole"}) {
    const Outcome outcome = run("generate --use_cpu -src src -max_length 4 -with_score -model " +
                                model + " -output " + model + ".txt");
    EXPECT_THAT(outcome.codes, ElementsAre(0)) << outcome.err;
  }
  EXPECT_EQ(text("alone.txt"), text("whole.txt"));

  // So small a file is mostly padding, so the damage is aimed at a word's vector.
  const std::array vector{5.0F, 6.0F, 7.0F, 8.0F};
  std::string bytes = text("alone/frozen.h5");
  bytes.at(bytes.find(reinterpret_cast<const char*>(vector.data()), 0, sizeof(vector))) ^= 1;
  folder_.write("alone/frozen.h5", bytes);
  expect_failure(run("export alone damaged"), 2, {"frozen.h5"});
  fs::remove(at("alone/frozen.h5"));
  expect_failure(run("export alone lacking"), 2, {"frozen.h5"});
}

TEST_F(FrozenVectors, ComeBackWithTheBestModel) {
  succeed(ten_steps("out", "-valid_steps 2" + first_is_best));
  succeed("export out/checkpoint-2 best");
  EXPECT_EQ(weights("out/model.safetensors"), weights("best/model.safetensors"));
}

}  // namespace
}  // namespace lockstep::testing
