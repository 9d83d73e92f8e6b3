#include <gmock/gmock.h>

#include <cmath>
#include <cstdio>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/text/tokenizer.hpp"
#include "qa_support.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Letters and digits alternate, so that each character is one token.
std::string single_tokens(int64_t count) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += static_cast<char>(i % 2 == 0 ? 'a' + (i / 2 % 26) : '0' + (i / 2 % 10));
  }
  return text;
}

Json unlabelled_row(const std::string& id, const std::string& question, const std::string& text) {
  return {{"id", id}, {"question", question}, {"context", text}};
}

// Without an answer if `answer` is empty.
Json row(const std::string& id, const std::string& question, const std::string& context,
         const std::string& answer = "", int64_t start = 0) {
  Json result = unlabelled_row(id, question, context);
  result["answers"] = Json::array();
  if (!answer.empty()) result["answers"].push_back({{"text", answer}, {"answer_start", start}});
  return result;
}

class QuestionAnswering : public ::testing::Test {
 protected:
  std::unique_ptr<Dataset> load_file(const fs::path& file, Split split = Split::validation) {
    options.train_file = options.validation_file = options.test_file = file;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(
        std::fopen((folder / "log").c_str(), "w"), std::fclose);
    Log log(out.get());
    return load_dataset(split, options, tokenizer, limits, log);
  }
  std::unique_ptr<Dataset> load(const std::vector<Json>& rows, Split split = Split::validation) {
    std::string lines;
    for (const Json& one : rows) lines += one.dump(-1, ' ', /*ensure_ascii=*/true) + "\n";
    return load_file(folder.write("rows.jsonl", lines), split);
  }
  std::string error_of(const std::vector<Json>& rows, Split split = Split::validation) {
    return input_error_of([&] { load(rows, split); });
  }
  std::string warnings() const { return read_file(folder / "log"); }
  Json written(const std::string& name) const { return read_json(folder / ("eval_" + name)); }
  Metrics score(const Dataset& data, const Outputs& outputs) const {
    return data.score(outputs, folder.path(), "eval");
  }
  // The context's part of a window, for a question of `question` tokens.
  std::string context_in(const Dataset& data, int64_t id, int64_t question) const {
    const Batch batch = window_of(data, id);
    std::string text;
    for (size_t i = question + 3; i + 1 < batch.tokens.size(); ++i) {
      text += tokenizer.token(batch.tokens[i]);
    }
    return text;
  }

  ScratchFolder folder;
  Tokenizer tokenizer = Tokenizer::load(source_path("inputs/tiny-roberta"));
  ModelLimits limits{.vocabulary = 1000, .positions = 512, .token_types = 1};
  TaskOptions options;
  QuestionAnsweringOptions& qa = options.question_answering;
  const std::string twenty = single_tokens(20);
};

class AgainstTransformers : public QuestionAnswering,
                            public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const fs::path fixtures = source_path("tests/tasks/fixtures");
    reference = read_json(fixtures / ("reference_" + GetParam() + ".json"));
    const Json& given = reference["options"];
    qa = {given["max_seq_length"],
          given["doc_stride"],
          given["n_best_size"],
          given["max_answer_length"],
          given["version_2_with_negative"],
          given["null_score_diff_threshold"]};
    data = load_file(fixtures / reference["file"].get<std::string>());
  }

  Json reference;
  std::unique_ptr<Dataset> data;
};

INSTANTIATE_TEST_SUITE_P(Squad, AgainstTransformers, ::testing::Values("v1", "v2"),
                         [](const auto& one) { return one.param; });

TEST_P(AgainstTransformers, WindowsAndLabelsAreEqual) {
  ASSERT_EQ(data->size(), std::ssize(reference["tokens"]));
  for (int64_t id = 0; id < data->size(); ++id) {
    const Batch batch = window_of(*data, id);
    EXPECT_EQ(batch.tokens, reference["tokens"][id].get<std::vector<int32_t>>()) << id;
    EXPECT_EQ(batch.labels, reference["labels"][id].get<std::vector<int32_t>>()) << id;
    EXPECT_EQ(data->tokens(id), std::ssize(batch.tokens));
    EXPECT_EQ(data->targets(id), 1);
  }
}

TEST_P(AgainstTransformers, PredictionFilesAreEqual) {
  score(*data, made_up_logits(*data));
  EXPECT_EQ(written("predictions.json").dump(), reference["predictions"].dump());
  Json best = written("nbest_predictions.json");
  for (const auto& [id, expected] : reference["nbest_predictions"].items()) {
    ASSERT_EQ(best[id].size(), expected.size()) << id;
    for (size_t i = 0; i < expected.size(); ++i) {
      Json& probability = best[id][i]["probability"];
      EXPECT_NEAR(probability.get<double>(), expected[i]["probability"].get<double>(), 1e-6);
      probability = expected[i]["probability"];
    }
  }
  EXPECT_EQ(best.dump(), reference["nbest_predictions"].dump());
  if (qa.version_2_with_negative) {
    EXPECT_EQ(written("null_odds.json").dump(), reference["null_odds"].dump());
  } else {
    EXPECT_FALSE(fs::exists(folder / "eval_null_odds.json"));
  }
}

TEST_P(AgainstTransformers, ScoresAreEqualAndNamedBeforehand) {
  const Metrics metrics = score(*data, made_up_logits(*data));
  std::vector<std::string> names;
  for (const auto& [name, value] : reference["metrics"].items()) {
    names.push_back(name);
    EXPECT_NEAR(find_metric(metrics, name).value_or(-1), value.get<double>(), 1e-9) << name;
  }
  EXPECT_EQ(metrics.size(), names.size());
  EXPECT_EQ(data->metric_names(), names);
}

TEST_P(AgainstTransformers, NonFiniteLogitsStillGiveEveryQuestionAnAnswer) {
  const std::array odd{NAN, INFINITY, -INFINITY};
  for (const size_t step : {1, 2, 5}) {
    Outputs outputs = made_up_logits(*data);
    for (auto& logits : outputs) {
      for (size_t i = 0; i < logits.size(); i += step) logits[i] = odd.at(step == 1 ? 0 : i % 3);
    }
    EXPECT_TRUE(std::isfinite(find_metric(score(*data, outputs), "f1").value_or(NAN)));
    EXPECT_EQ(written("nbest_predictions.json").size(), reference["predictions"].size());
  }
}

TEST_F(QuestionAnswering, LabelsMapBackToTheAnswerAfterAccentsEmojiAndSpaces) {
  const std::string context = "Zoë 😀 met  Ana";
  const auto data = load({row("a", "Who?", context, "Ana", 11), row("b", "Who?", context, "Zoë", 0),
                          row("c", "Who?", context, "😀", 4)});
  const Encoding pair =
      tokenizer.with_specials(tokenizer.encode("Who?"), tokenizer.encode(context));
  const auto labelled_text = [&](int64_t id) {
    const Batch batch = window_of(*data, id);
    return TokenSpan{pair.offsets[batch.labels[0]].begin, pair.offsets[batch.labels[1]].end};
  };
  EXPECT_EQ(labelled_text(0), (TokenSpan{11, 14}));
  EXPECT_EQ(labelled_text(1), (TokenSpan{0, 3}));
  EXPECT_EQ(labelled_text(2), (TokenSpan{4, 5}));
  score(*data, perfect_logits(*data));
  EXPECT_EQ(written("predictions.json")["a"], "Ana");
  EXPECT_EQ(written("predictions.json")["b"], "Zoë");
}

TEST_F(QuestionAnswering, TheStrideIsTheOverlapOfWindows) {
  qa = {.max_seq_length = 16, .doc_stride = 3};
  const auto data = load({row("q", single_tokens(4), twenty, twenty.substr(7, 3), 7)});
  ASSERT_EQ(data->describe(), "1 question in 4 windows");
  for (int64_t id = 0; id < 4; ++id) EXPECT_EQ(context_in(*data, id, 4), twenty.substr(5 * id, 8));
  EXPECT_THAT(data->batch(std::array<int64_t, 4>{0, 1, 2, 3}).labels,
              ElementsAre(0, 0, 9, 11, 0, 0, 0, 0));
}

TEST_F(QuestionAnswering, WindowsOfAnyShapeCoverTheContextAndFitTheLength) {
  const RandomKey key(7);
  uint32_t drawn = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const auto up_to = [&](int64_t most) { return key.bits(drawn++) % (most + 1); };
    const int64_t question = 1 + up_to(8);
    const int64_t room = 1 + up_to(12);
    qa = {.max_seq_length = question + 4 + room, .doc_stride = up_to(room - 1)};
    const std::string context = single_tokens(1 + up_to(50));
    const auto data = load({row("q", single_tokens(question), context, "a")});
    std::string joined = context_in(*data, 0, question);
    for (int64_t id = 1; id < data->size(); ++id) {
      EXPECT_EQ(data->tokens(id - 1), qa.max_seq_length);
      joined += context_in(*data, id, question).substr(qa.doc_stride);
    }
    EXPECT_LE(data->tokens(data->size() - 1), qa.max_seq_length);
    EXPECT_EQ(joined, context);
  }
}

TEST_F(QuestionAnswering, AQuestionThatLeavesNoMoreRoomThanTheStrideIsNamed) {
  qa = {.max_seq_length = 16, .doc_stride = 3};
  std::vector<Json> rows{row("short", "a1", twenty, "a")};
  for (int i = 0; i < 50; ++i) rows.push_back(row(fmt::format("q{}", i), "a1b2c3d4e", twenty, "a"));
  EXPECT_THAT(error_of(rows),
              AllOf(HasSubstr("line 2 (id q0)"), HasSubstr("--doc_stride below 3")));
  EXPECT_THAT(error_of({row("q", twenty, "a", "a")}), HasSubstr("shorten the question"));
}

TEST_F(QuestionAnswering, AContextThatFitsNeedsNoRoomForTheStride) {
  qa.max_seq_length = 28;
  EXPECT_EQ(load({row("q", single_tokens(4), twenty, "a")})->size(), 1);
}

TEST_F(QuestionAnswering, TheModelAndTheTokenizerCapTheLength) {
  qa.max_seq_length = 1000;
  const std::vector<Json> rows{row("q", "Why?", single_tokens(600), "a")};
  limits.positions = 200;
  EXPECT_EQ(load(rows)->tokens(0), 200);
  EXPECT_THAT(warnings(), HasSubstr("--max_seq_length 1000 is more than the model takes"));
  limits.positions = 2000;
  EXPECT_EQ(load(rows)->tokens(0), 512);
  EXPECT_THAT(warnings(), HasSubstr("more than the tokenizer takes"));
}

TEST_F(QuestionAnswering, ABatchLaysWindowsEndToEndInTheOrderAsked) {
  const auto data = load({row("a", "a", "b1", "1", 1), row("b", "a", "c2d3", "c")});
  const Batch batch = data->batch(std::array<int64_t, 2>{1, 0});
  EXPECT_THAT(batch.example_ids, ElementsAre(1, 0));
  EXPECT_THAT(batch.offsets, ElementsAre(0, 9, 16));
  EXPECT_THAT(batch.labels, ElementsAre(4, 4, 5, 5));
  EXPECT_EQ(batch.token_types, std::vector<int32_t>(16));
  EXPECT_THAT(data->batch({}).offsets, ElementsAre(0));
}

TEST_F(QuestionAnswering, TheSampleLimitCutsWindowsOnlyInTraining) {
  qa = {.max_seq_length = 16, .doc_stride = 3};
  options.max_train_samples = options.max_eval_samples = 5;
  std::vector<Json> rows;
  for (const char* id : {"a", "b", "c", "d", "e", "f"})
    rows.push_back(row(id, "a1b2", twenty, "a"));
  EXPECT_EQ(load(rows, Split::train)->describe(), "2 questions in 5 windows");
  EXPECT_EQ(load(rows, Split::validation)->describe(), "5 questions in 20 windows");
  EXPECT_EQ(load(rows, Split::test)->describe(), "6 questions in 24 windows");
}

TEST_F(QuestionAnswering, UnlabelledRowsArePredictedButNotScored) {
  const auto data = load({unlabelled_row("q", "a", "b")}, Split::test);
  EXPECT_EQ(data->targets(0), 0);
  EXPECT_TRUE(window_of(*data, 0).labels.empty());
  EXPECT_TRUE(data->metric_names().empty());
  EXPECT_TRUE(score(*data, {std::vector<float>(12)}).empty());
  EXPECT_EQ(written("predictions.json"), (Json{{"q", "b"}}));
  EXPECT_EQ(warnings(), "");
  load({unlabelled_row("q", "a", "b")}, Split::validation);
  EXPECT_THAT(warnings(), HasSubstr("the evaluation gives no scores"));
}

TEST_F(QuestionAnswering, AMissingLabelIsNamedInTrainingAndInAMixedSplit) {
  const Json bare = unlabelled_row("bare", "a", "b");
  EXPECT_THAT(error_of({bare}, Split::train), HasSubstr("(id bare): has no \"answers\""));
  EXPECT_THAT(error_of({row("q", "a", "b", "b"), bare}), HasSubstr("line 2 (id bare)"));
}

TEST_F(QuestionAnswering, UnanswerableQuestionsAreScoredOnlyAsVersion2) {
  const std::vector<Json> rows{row("q", "a", "b", "b"), row("none", "a", "b")};
  EXPECT_THAT(error_of(rows), AllOf(HasSubstr("(id none)"), HasSubstr("--version_2_with_neg")));
  EXPECT_THAT(window_of(*load(rows, Split::train), 1).labels, ElementsAre(0, 0));
  EXPECT_THAT(warnings(), HasSubstr("1 of 2 have none"));
  EXPECT_EQ(load({rows[1]}, Split::test)->targets(0), 0);
  EXPECT_THAT(warnings(), HasSubstr("not scored"));
}

TEST_F(QuestionAnswering, ATrainingAnswerThatNoWindowHoldsIsReported) {
  qa = {.max_seq_length = 16, .doc_stride = 3};
  load({row("held", "a1b2", twenty, "a"), row("long", "a1b2", twenty, twenty)}, Split::train);
  EXPECT_THAT(warnings(), AllOf(HasSubstr("(id long): no window"), HasSubstr("1 such question ")));
}

TEST_F(QuestionAnswering, WithNoValidSpanTheAnswerIsTheWordEmpty) {
  qa.n_best_size = 1;
  const auto data = load({row("q", "a", "b", "b")});
  Outputs outputs{std::vector<float>(12)};
  outputs[0][2] = 1;  // The question's token is the best start.
  score(*data, outputs);
  EXPECT_EQ(written("predictions.json"), (Json{{"q", "empty"}}));
}

TEST_F(QuestionAnswering, RefusesWhatTheModelCannotTake) {
  const std::vector<Json> rows{row("q", "Who?", "in the mill", "in")};
  Json bert_like = read_json(source_path("inputs/tiny-roberta/tokenizer.json"));
  bert_like["post_processor"] = {{"type", "BertProcessing"},
                                 {"sep", Json::array({"</s>", 2})},
                                 {"cls", Json::array({"<s>", 0})}};
  tokenizer = Tokenizer::load(folder.write("bert/tokenizer.json", bert_like.dump()));
  EXPECT_THAT(error_of(rows), HasSubstr("(id q): the tokenizer gives token type 1"));
  limits.token_types = 2;
  EXPECT_EQ(window_of(*load(rows), 0).token_types.back(), 1);
  limits.vocabulary = 200;
  EXPECT_THAT(error_of(rows), HasSubstr("the model's vocabulary has 200 tokens"));
}

TEST_F(QuestionAnswering, RefusesBadRowsAndOptions) {
  const Json good = row("q", "a", "b", "b");
  EXPECT_THAT(error_of({unlabelled_row("q", "a", "")}),
              AllOf(HasSubstr("line 1"), HasSubstr("empty")));
  EXPECT_THAT(error_of({good, good}), AllOf(HasSubstr("line 1"), HasSubstr("line 2")));
  EXPECT_THROW(score(*load({good}), {{1, 2}}), RunError);
  EXPECT_THAT(input_error_of([&] { load_file(""); }), HasSubstr("--validation_file"));
  options.max_eval_samples = 0;
  EXPECT_THAT(error_of({good}), HasSubstr("--max_eval_samples must be at least 1"));
  qa.doc_stride = -1;
  EXPECT_THAT(error_of({good}), HasSubstr("--doc_stride must be at least 0"));
  options.task = "qa";
  EXPECT_THAT(error_of({good}), HasSubstr("the tasks are: question-answering"));
}

TEST_F(QuestionAnswering, EveryAnswerOfTheQuickStartSetCanBeLearnt) {
  for (const char* name : {"inputs/qa/train.json", "inputs/qa/validation.json"}) {
    const auto data = load_file(source_path(name));
    EXPECT_EQ(find_metric(score(*data, perfect_logits(*data)), "exact_match"), 100) << name;
  }
}

}  // namespace
}  // namespace lockstep::testing
