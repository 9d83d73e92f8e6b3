#include <cmath>

#include "lm_support.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using RunningText = LanguageModelData;
using Completions = LanguageModelData;

// As in make_causal_lm_fixtures.py.
std::string long_text() {
  std::string text;
  for (int i = 0; i < 1250; ++i) {
    text += i % 7 == 0 ? "\r\n" : fmt::format("the é {}\n", i * i % 1000);
  }
  text.pop_back();
  return text;
}

std::string completion_row(const std::string& prompt, const std::string& completion) {
  return Json{{"prompt", prompt}, {"completion", completion}}.dump() + "\n";
}

TEST_F(RunningText, IsCutIntoTheBlocksOfRunClm) {
  options.causal_lm.block_size = 48;
  for (const Json& expected : read_json(source_path("tests/tasks/fixtures/blocks.json"))) {
    SCOPED_TRACE(expected.dump());
    options.hold_out_validation = expected["split"] != "train";
    options.causal_lm.keep_linebreaks = expected["keep_linebreaks"];
    const auto data = load("text.txt", long_text(),
                           expected["split"] == "train[:5%]" ? Split::validation : Split::train);
    EXPECT_EQ(data->size(), expected["blocks"]);
    int64_t checksum = 0;
    int64_t place = 0;
    for (int64_t id = 0; id < data->size(); ++id) {
      EXPECT_EQ(data->targets(id), 47);
      for (const int32_t token : data->batch({&id, 1}).tokens) checksum += ++place * token;
    }
    EXPECT_EQ(checksum, expected["checksum"]);
  }
}

TEST_F(RunningText, EachTokenButABlocksLastPredictsTheNext) {
  options.causal_lm.block_size = 3;
  const auto data = load("text.txt", "the and is\nthe in");
  EXPECT_EQ(data->describe(), "2 blocks of 3 tokens from 2 lines; 2 tokens left over");
  EXPECT_EQ(shown(*data, 0), "<s>« the and»");
  EXPECT_EQ(shown(*data, 1), " is«\n<s>»");
  const Batch both = data->batch(std::array<int64_t, 2>{1, 0});
  EXPECT_THAT(both.example_ids, ElementsAre(1, 0));
  EXPECT_THAT(both.offsets, ElementsAre(0, 3, 6));
  EXPECT_EQ(both.token_types, std::vector<int32_t>(6));
  EXPECT_EQ(both.labels[2], no_label);
  EXPECT_TRUE(data->batch({}).tokens.empty());
}

TEST_F(RunningText, IsNotJoinedToAFileOfRows) {
  folder.write("a.txt", "the and is");
  folder.write("b.jsonl", completion_row("the", "in"));
  options.train_file = folder / "{a.txt,b.jsonl}";
  Log silent;
  EXPECT_THAT(
      input_error_of([&] { load_dataset(Split::train, options, tokenizer(), limits, silent); }),
      HasSubstr("b.jsonl holds rows"));
}

TEST_F(RunningText, GivesPerplexityAndWritesNothing) {
  options.causal_lm.block_size = 2;
  const auto data = load("text.txt", "the");
  EXPECT_THAT(data->metric_names(), ElementsAre("perplexity"));
  EXPECT_DOUBLE_EQ(find_metric(data->metrics_of_loss(std::log(7)), "perplexity").value(), 7);
  EXPECT_TRUE(data->score({}, folder / "out", "eval").empty());
  EXPECT_FALSE(fs::exists(folder / "out"));
}

TEST_F(RunningText, TheBlockSizeFollowsTheTokenizerAndTheModel) {
  const auto block_size = [&] { return load("text.txt", long_text())->tokens(0); };
  options.max_train_samples = 1;
  EXPECT_EQ(block_size(), 1024);
  config["model_max_length"] = 1500;
  EXPECT_EQ(block_size(), 1500);
  options.causal_lm.block_size = 1600;
  EXPECT_EQ(block_size(), 1500);
  EXPECT_THAT(logged(), HasSubstr("--block_size 1600 is more than the tokenizer takes"));
  limits.positions = 100;
  EXPECT_EQ(block_size(), 100);
  options.causal_lm.block_size.reset();
  EXPECT_EQ(block_size(), 100);
  options.causal_lm.block_size = 1;
  EXPECT_THAT(error_of("text.txt", "the"), HasSubstr("--block_size must be at least 2"));
}

TEST_F(RunningText, TheLimitOnSamplesCountsBlocks) {
  options.causal_lm.block_size = 48;
  options.max_train_samples = 3;
  EXPECT_EQ(load("text.txt", long_text())->size(), 3);
}

TEST_F(RunningText, AColumnOfAnyFormatGivesTheSameBlocks) {
  options.causal_lm.block_size = 5;
  const std::string rows = "{\"id\": 1, \"text\": \"the and\"}\n{\"text\": \"is\"}";
  for (const auto& [name, contents] : std::vector<std::pair<std::string, std::string>>{
           {"a.jsonl", rows},
           {"no_extension", rows},
           {"a.json", R"([{"only": "the and"}, {"only": "is"}])"},
           {"a.json", R"([{"prompt": "x", "text": "the and"}, {"text": "is"}])"},
           {"a.CSV", "ID,Text\n1,the and\n2,is\n"}}) {
    EXPECT_EQ(shown(*load(name, contents)), "<s>« the and<s> is»") << contents;
  }
  load("rows.txt", rows);
  EXPECT_THAT(logged(), HasSubstr("looks like JSON, but is learnt as plain text"));
  options.causal_lm.text_column = "prompt";
  EXPECT_EQ(shown(*load("a.tsv", "prompt\tcompletion\nthe and\tx\nis\ty")), "<s>« the and<s> is»");
}

TEST_F(RunningText, SaysWhyAFileGivesNoExamples) {
  EXPECT_THAT(error_of("a.txt", "the and"),
              HasSubstr("a.txt: the text has 3 tokens, less than one block of 1,024"));
  EXPECT_THAT(error_of("a.txt", ""), HasSubstr("the file is empty"));
  EXPECT_THAT(error_of("a.csv", "text\n"), HasSubstr("the file has no rows"));
  EXPECT_THAT(error_of("a.csv", "completion\na"), HasSubstr(R"(but found "completion")"));
  EXPECT_THAT(error_of("a.csv", "id,body\n1,a"),
              HasSubstr(R"(but found "id", "body"; --text_column)"));
  EXPECT_THAT(error_of("a.jsonl", "{\"text\": \"a\"}\n{\"text\": null}"),
              HasSubstr("line 2: \"text\" is null"));
  options.hold_out_validation = true;
  EXPECT_THAT(error_of("a.txt", "a\nb\n", Split::validation),
              HasSubstr("holding out 5% of 2 lines leaves none to evaluate on"));
  limits.vocabulary = 100;
  EXPECT_THAT(error_of("a.txt", "the"), HasSubstr("is this the model's own tokenizer?"));
}

TEST_F(Completions, EosIsLearntThoughItIsAlsoThePadToken) {
  const auto data = load("a.jsonl", completion_row("", "the") + completion_row("", "the and is"));
  const Batch both = data->batch(std::array<int64_t, 2>{0, 1});
  const std::vector<int32_t>& ids = both.tokens;
  ASSERT_EQ(ids.size(), 8);
  EXPECT_THAT(both.labels, ElementsAre(ids[1], 2, no_label, ids[4], ids[5], ids[6], 2, no_label));
  EXPECT_EQ(data->targets(0) + data->targets(1), 6);
}

TEST_F(Completions, OnlyTheAnswerIsLearntAndSpecialTokensAreNotDoubled) {
  EXPECT_EQ(shown_row(completion_row("the and", " is")), "<s> the and« is</s>»");
  EXPECT_EQ(shown_row(completion_row("<s>the", " is</s>")), "<s> the« is</s>»");
  EXPECT_EQ(shown_row(completion_row("the</s>", "")), "<s> the</s>«</s>»");
  EXPECT_THAT(logged(), HasSubstr("1 row has an empty answer"));
  config["add_eos_token"] = true;
  EXPECT_EQ(shown_row(completion_row("the", " is")), "<s> the« is</s>»");
}

TEST_F(Completions, ATokenAcrossTheBoundaryIsLearntAndReported) {
  EXPECT_EQ(shown_row(completion_row("and ", "the")), "<s> and« the</s>»");
  EXPECT_THAT(logged(), HasSubstr("1 row has a token that spans the prompt's end"));
  EXPECT_EQ(load("a.jsonl", completion_row("😀😀", " the"))->targets(0), 2);
  EXPECT_EQ(logged(), "");
}

TEST_F(Completions, RowsAreCutAndThoseWithNoTargetAreLeftOut) {
  options.causal_lm.block_size = 8;
  const std::string eleven = "the the the the the the the the the the the";
  const auto data = load("a.jsonl", completion_row("the", " is") + completion_row(eleven, " is") +
                                        completion_row("and", " " + eleven));
  EXPECT_EQ(data->describe(), "2 rows of 12 tokens, 8 in answers; 1 cut; 1 left out");
  EXPECT_EQ(shown(*data, 1), "<s> and« the the the the the the»");
  EXPECT_THAT(logged(), AllOf(HasSubstr("1 row has no target"), HasSubstr("a.jsonl, line 2"),
                              HasSubstr("1 row is cut to the 8 tokens of --block_size")));
  EXPECT_THAT(error_of("a.jsonl", completion_row(eleven, " is")),
              HasSubstr("a.jsonl: no row has a target"));
}

TEST_F(Completions, HeldOutRowsAreNotTrainedOn) {
  const std::string rows = "prompt,completion\nthe, is\nand, is\nin, is\nis, is\n";
  options.hold_out_validation = true;
  options.causal_lm.validation_split_percentage = 25;
  options.max_train_samples = 2;
  const auto train = load("a.csv", rows);
  const auto validation = load("a.csv", rows, Split::validation);
  EXPECT_EQ(train->size(), 2);
  EXPECT_EQ(shown(*train), "<s> and« is</s>»");
  EXPECT_EQ(validation->size(), 1);
  EXPECT_EQ(shown(*validation), "<s> the« is</s>»");
}

TEST_F(Completions, ATokenizerWithoutEosIsRefused) {
  config = Json::object();
  EXPECT_THAT(error_of("a.jsonl", completion_row("a", "b")), HasSubstr("set \"eos_token\""));
}

}  // namespace
}  // namespace lockstep::testing
