// Ranks on nodes that share the output folder, and have their own copies of the other files.
#include "job.hpp"

namespace lockstep::testing {
namespace {

class Nodes : public Job {
 protected:
  Nodes() {
    fs::create_directory(at("out"));
    for (const fs::path node : {"node-0", "node-1"}) {
      fs::create_directory(at(node));
      for (const char* shared : {"inputs", "out"}) {
        fs::create_directory_symlink(at(shared), at(node / shared));
      }
    }
  }

  Launch apart_{.ranks = 2, .folder_for_each_rank = true};
};

TEST_F(Nodes, CopiesOfTheDataThatDifferAreRefused) {
  const std::string first = qa_row("q1", "Who?", "It was Ana.", "Ana", 7);
  folder_.write("node-0/rows.jsonl", first + qa_row("q2", "Who?", "Ana met Bo.", "Bo", 8));
  // One has other steps and would hang; one has only another label and would go unnoticed.
  for (const std::string& second : {std::string(), qa_row("q2", "Who?", "Ana met Bo.", "Ana", 0)}) {
    folder_.write("node-1/rows.jsonl", first + second);
    for (const std::string flag : {"--train_file", "--validation_file"}) {
      expect_failure(run(training("--do_eval " + flag + " rows.jsonl"), apart_), 2,
                     {"rank 1 on", "differ in the examples from " + flag});
    }
  }
}

TEST_F(Nodes, CopiesOfAConfigThatDifferAreRefused) {
  folder_.write("node-0/ds.json", R"({"zero_optimization": {"stage": 0}})");
  folder_.write("node-1/ds.json", R"({"zero_optimization": {"stage": 1}})");
  expect_failure(run(training("--deepspeed ds.json"), apart_), 2,
                 {"rank 1 on", "differ in the ZeRO stage"});
}

TEST_F(Nodes, ARunResumesThoughItsModelsPathLeadsToACopyOnEachNode) {
  train("--max_steps 1 --save_strategy no --output_dir node-0/model");
  fs::copy(at("node-0/model"), at("node-1/model"));
  const std::string flags = "--model_name_or_path model --max_steps ";
  succeed(training(flags + "1"), apart_);
  EXPECT_THAT(succeed(training(flags + "2"), apart_), HasSubstr("resuming from"));
}

}  // namespace
}  // namespace lockstep::testing
