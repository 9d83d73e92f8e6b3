// Text classification as a user runs it. fixtures/ is from make_classifier_fixtures.py.
#include <cmath>

#include "jobs/job.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/data/safetensors.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

class Classifier : public Job {
 protected:
  Classifier() {
    fs::create_directory_symlink(source_path("tests/classifier_jobs/fixtures"), at("fixtures"));
    fs::create_directory_symlink(source_path("tests/train/fixtures/parity"), at("tokenizer"));
  }

  Json json(const fs::path& file) const { return read_json(at(file)); }
  Json expected(const std::string& family) const {
    return json("fixtures/" + family + "/expected.json");
  }
  std::string rows_of(const std::string& family) const {
    return " fixtures/" + family + "/" + expected(family)["file"].get<std::string>() + " ";
  }
  static std::string with(const std::string& model, const std::string& flags) {
    return "train --use_cpu --threads 1 --tokenizer_name tokenizer --max_seq_length 16 "
           "--output_dir out --overwrite_output_dir --model_name_or_path " +
           model + " " + flags;
  }
  // One step of a new head on the rows in `file`.
  std::string on_rows(const std::string& file, const std::string& rows,
                      const std::string& flags = "") const {
    folder_.write(file, rows);
    return with(
        "fixtures/roberta",
        "--ignore_mismatched_sizes --do_train --max_steps 1 --train_file " + file + " " + flags);
  }
  std::vector<std::string> column(const fs::path& file, const char* field) const {
    std::vector<std::string> values;
    for (const Json& entry : json(file)) values.push_back(entry.value(field, "(none)"));
    return values;
  }
  std::vector<std::string> classes(const fs::path& folder) const {
    const Json names = json(folder / "config.json")["id2label"];
    std::vector<std::string> found;
    for (const Json& name : names) found.push_back(name);
    return found;
  }
  double score(const std::string& name) const {
    return number("out/eval_results.json", "eval_" + name);
  }
  // A copy of a fixture's model with these keys in its config.
  void copy_model(const std::string& family, const char* changes) const {
    fs::copy(at("fixtures/" + family), at("changed"));
    Json config = json("changed/config.json");
    config.update(Json::parse(changes));
    write_file(at("changed/config.json"), config.dump());
  }

  // The step was plain SGD at a rate of 1. A tensor is held to its own size, unless it has only
  // rounding noise, as the keys' bias does.
  void expect_step_along_gradients(const std::string& family) const {
    const auto gradients = open_safetensors(at("fixtures/" + family + "/gradients.safetensors"));
    const auto before = open_safetensors(at("fixtures/" + family + "/model.safetensors"));
    const auto after = open_safetensors(at("out"));
    ASSERT_EQ(after->tensors().size(), gradients->tensors().size());
    for (const TensorInfo& tensor : gradients->tensors()) {
      const auto values_in = [&](const WeightSource& source) {
        std::vector<float> values(tensor.count());
        source.read(tensor.name, 0, host_view(values));
        return values;
      };
      std::vector<float> step = values_in(*before);
      const std::vector<float> moved = values_in(*after);
      for (size_t i = 0; i < step.size(); ++i) step[i] -= moved[i];
      const std::vector<float> wanted = values_in(*gradients);
      const double size = largest_difference(wanted, std::vector<float>(wanted.size()));
      constexpr double rounding_of_a_weight = 0x1p-23;
      EXPECT_LE(largest_difference(step, wanted), (1e-4 * size) + rounding_of_a_weight)
          << tensor.name;
    }
  }
};

TEST_F(Classifier, HasTheLossAndGradientsOfTransformersInEveryFamilyAndLayout) {
  struct Case {
    std::string family;
    int ranks;
    std::string layout;
  };
  for (const auto& [family, ranks, layout] : std::vector<Case>{
           {"bert", 0, "24"},
           {"roberta", 2, "6 --gradient_accumulation_steps 2 --zero_stage 3"},
           {"xlm-roberta", 2, "12 --gradient_accumulation_steps 2 --pipeline_parallel_size 2"},
           {"distilbert", 2, "23 --zero_stage 2 --gradient_checkpointing"}}) {
    SCOPED_TRACE(family);
    succeed(with("fixtures/" + family,
                 "--do_train --max_steps 1 --logging_steps 1 --optim sgd --learning_rate 1 "
                 "--max_grad_norm 0 --per_device_train_batch_size " +
                     layout + " --train_file" + rows_of(family)),
            {.ranks = ranks});
    expect_close(logged("out", "loss"), {expected(family)["loss"]}, 1e-4);
    expect_step_along_gradients(family);
    EXPECT_EQ(Json(classes("out")), expected(family)["classes"]);
    EXPECT_EQ(json("out/config.json")["architectures"],
              json("fixtures/" + family + "/config.json")["architectures"]);
  }
}

TEST_F(Classifier, HasTheLogitsOfTransformersAndTheScoresOfScikitLearn) {
  const std::string rows = rows_of("bert");
  succeed(with("fixtures/bert", "--do_eval --train_file" + rows + "--validation_file" + rows));
  const Json wanted = expected("bert");
  EXPECT_LT(largest_difference(weights("out/eval_predictions.safetensors"), wanted["logits"]),
            1e-4);
  expect_close({score("loss"), score("accuracy"), score("f1")},
               {wanted["loss"], wanted["scores"]["accuracy"], wanted["scores"]["f1"]}, 1e-4);
}

TEST_F(Classifier, GivesGluesScoresAndPredictionFile) {
  const std::string pairs = rows_of("xlm-roberta");
  const Json wanted = expected("xlm-roberta")["scores"];
  const std::string flags = "--do_eval --validation_file" + pairs;
  succeed(
      with("fixtures/xlm-roberta", flags + "--task_name MRPC --do_predict --test_file" + pairs));
  const double accuracy = wanted["accuracy"];
  const double f1 = wanted["binary_f1"];
  expect_close({score("accuracy"), score("f1"), score("combined_score")},
               {accuracy, f1, (accuracy + f1) / 2});
  std::string lines = "index\tprediction\n";
  const Numbers logits = expected("xlm-roberta")["logits"];
  for (size_t i = 0; i < logits.size(); i += 2) {
    lines += fmt::format("{}\t{}equivalent\n", i / 2, logits[i] > logits[i + 1] ? "not_" : "");
  }
  EXPECT_EQ(text("out/predict_results_mrpc.txt"), lines);

  succeed(with("fixtures/xlm-roberta",
               flags + "--task_name cola --sentence_columns sentence1 sentence2"));
  expect_close({score("matthews_correlation")}, {wanted["matthews_correlation"]});
}

TEST_F(Classifier, GivesTheScoresOfSciPyInRegression) {
  const std::string rows = rows_of("distilbert");
  const Json wanted = expected("distilbert");
  const Json& scores = wanted["scores"];
  succeed(with("fixtures/distilbert",
               "--do_eval --validation_file" + rows + "--do_predict --test_file" + rows));
  expect_close({score("loss"), score("mse"), score("pearson"), score("spearmanr")},
               {wanted["loss"], scores["mse"], scores["pearson"], scores["spearmanr"]}, 1e-4);
  EXPECT_NEAR(json("out/eval_predictions.json")[5]["prediction"], wanted["logits"][5], 1e-4);
  EXPECT_THAT(
      text("out/predict_results_None.txt"),
      StartsWith(fmt::format("index\tprediction\n0\t{:.3f}\n", wanted["logits"][0].get<double>())));
}

TEST_F(Classifier, KeepsTheOrderOfAModelThatKnowsTheClasses) {
  copy_model("bert", R"({"id2label": {"0": "CONTRADICTION", "1": "NEUTRAL", "2": "ENTAILMENT"}})");
  folder_.write("mnli.csv", "premise,hypothesis,label\nba,be,0\nbi,bo,2\nda,de,neutral\n");
  succeed(with("changed", "--task_name mnli --do_eval --validation_file mnli.csv"));
  EXPECT_THAT(column("out/eval_predictions.json", "label"),
              ElementsAre("ENTAILMENT", "CONTRADICTION", "NEUTRAL"));
}

TEST_F(Classifier, TakesTheNumbersThatRunGlueSavesAsNames) {
  copy_model("roberta", R"({"id2label": {"0": -3, "1": 2, "2": 10}})");
  succeed(with("changed", "--do_eval --validation_file" + rows_of("roberta")));
  expect_close({score("loss")}, {expected("roberta")["loss"]}, 1e-4);
}

TEST_F(Classifier, FindsColumnsAndClassesAndSaysWhatItLeavesOut) {
  folder_.write("test.csv", "body,label\nba,-1\nbe,-1\n");
  EXPECT_THAT(
      succeed(on_rows("a.csv", "Row ID,stars,Body,Label\nr1,4,ba be, 10\nr2,5,bi,\nr3,1,bo,+9\n",
                      "--do_predict --test_file test.csv")),
      AllOf(HasSubstr(R"(2 rows of "Body", for 2 classes (9, 10))"),
            HasSubstr("1 row has no label, so such rows are left out; the first is a.csv, line 3"),
            HasSubstr("without labels")));
  EXPECT_THAT(column("out/predict_predictions.json", "label"), ElementsAre("(none)", "(none)"));

  succeed(on_rows("b.json", R"([{"t": "ba", "label": "9"}, {"t": "be", "label": "10"}])"));
  EXPECT_THAT(classes("out"), ElementsAre("10", "9"));
  succeed(on_rows("c.csv", "t,y\nba,2.0\nbe,1.0\n", "--label_column_name y --do_regression false"));
  EXPECT_THAT(classes("out"), ElementsAre("1", "2"));
  EXPECT_THAT(succeed(on_rows("d.csv", "t,label\nba,2\nbe,1\n", "--do_regression")),
              HasSubstr("for regression"));
  EXPECT_THAT(succeed(on_rows("e.csv", "t,label\nba,no\nbe,No.\nbi,yes\n")),
              HasSubstr(R"(e.csv: "No." and "no" are taken as two classes)"));
}

TEST_F(Classifier, RefusesWhatItCannotUseWithThePlaceAndTheCause) {
  const auto refused = [&](const std::string& line, const std::vector<std::string>& causes) {
    expect_failure(run(line), 2, causes);
  };
  const std::string two = "text,label\nba,yes\nbe,no\n";
  folder_.write("other.csv", "text,label\nba,no\nbe,perhaps\n");
  refused(on_rows("a.csv", two, "--do_eval --validation_file other.csv"),
          {"other.csv, line 3", "perhaps", "no, yes"});
  refused(on_rows("a.csv", two, "--label_column_name mood"), {"a.csv", "no row has a \"mood\""});
  refused(on_rows("a.csv", two, "--max_seq_length 2"), {"--max_seq_length 2"});
  refused(on_rows("a.csv", two, "--task_name sst"), {"--task_name sst", "sst2"});
  refused(on_rows("a.csv", two, "--task seq2seq"), {"roberta", "text-classification"});
  refused(on_rows("b.csv", "text,label\nba,yes\n"), {"every label is yes"});
  refused(on_rows("c.csv", "text,label\nba,0.5\nbe,high\n"), {"c.csv, line 3", "needs a number"});
  refused(on_rows("d.csv", "text,label\nba,0.5\n", "--label_smoothing_factor 0.1"), {"regression"});
  refused(on_rows("e.json", R"([{"text": "ba", "label": [1, 2]}])"), {"one name or number"});
}

TEST_F(Classifier, AnAdapterAndItsMergedModelPredictWhatWasTrained) {
  const std::string rows = rows_of("bert");
  const std::string evaluating = "--do_eval --validation_file" + rows;
  succeed(with("fixtures/distilbert",
               evaluating +
                   "--do_train --ignore_mismatched_sizes --lora_r 2 --learning_rate 1e-2 "
                   "--output_dir adapter --train_file" +
                   rows));
  EXPECT_EQ(json("adapter/adapter_config.json")["task_type"], "SEQ_CLS");
  succeed("export adapter merged --merge");
  for (const char* model : {"adapter", "merged"}) {
    succeed(with(model, evaluating));
    EXPECT_LT(largest_difference(weights("out/eval_predictions.safetensors"),
                                 weights("adapter/eval_predictions.safetensors")),
              1e-5);
  }
}

TEST_F(Classifier, QuestionsStillGetASpanHeadAndAPlanNeedsNoData) {
  succeed(with("fixtures/bert",
               "--do_train --max_steps 1 --train_file tokenizer/train.jsonl --max_seq_length 32 "
               "--doc_stride 7"));
  EXPECT_EQ(json("out/config.json")["architectures"][0], "BertForQuestionAnswering");
  EXPECT_THAT(succeed("plan --config_name inputs/tiny-roberta --task text-classification"),
              AllOf(HasSubstr("RobertaForSequenceClassification"), HasSubstr("128 tokens")));
}

}  // namespace
}  // namespace lockstep::testing
