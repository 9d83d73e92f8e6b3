#include <gmock/gmock.h>
#include <unistd.h>

#include <array>

#include "lockstep/base/random.hpp"
#include "lockstep/tasks/task.hpp"
#include "lockstep/tasks/text_pairs.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Ids = std::vector<int32_t>;

constexpr int32_t start = 7;
constexpr int32_t eos = 1;

class Seq2Seq : public ::testing::Test {
 protected:
  std::unique_ptr<Dataset> load(const std::string& name, const std::string& contents,
                                Split split = Split::validation) {
    const std::string file = folder_.write(name, contents);
    const TaskOptions task{.task = "seq2seq",
                           .train_file = file,
                           .validation_file = file,
                           .test_file = file,
                           .seq2seq = options_};
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(
        std::fopen((folder_ / "log").c_str(), "w"), std::fclose);
    Log log(out.get());
    return load_dataset(split, task, tokenizer_,
                        {.vocabulary = vocabulary_, .decoder_start = start}, log);
  }
  std::string error_of(const std::string& name, const std::string& contents) {
    return input_error_of([&] { load(name, contents); });
  }
  std::string first_pair(const std::string& name, const std::string& contents) {
    const TextPair pair = load(name, contents)->text_pairs()->rows().front();
    return pair.source + " > " + pair.reference;
  }
  std::string log() const { return read_file(folder_ / "log"); }
  Ids ids_of(const std::string& text) const {
    return tokenizer_.with_specials(tokenizer_.encode(text)).ids;
  }
  // The exact match of a model that gives each target's own tokens.
  static double best_exact_match(const Dataset& data) {
    const TextPairs& pairs = *data.text_pairs();
    std::vector<TextPrediction> predictions;
    for (const TextPair& row : pairs.rows()) {
      predictions.push_back(pairs.prediction_of(row.target_ids, false));
    }
    return *find_metric(pairs.score(predictions), "exact_match");
  }

  ScratchFolder folder_;
  Tokenizer tokenizer_ = Tokenizer::load(source_path("inputs/seq2seq/tiny-t5"));
  int64_t vocabulary_ = tokenizer_.vocabulary_size();
  Seq2SeqOptions options_;
};

TEST_F(Seq2Seq, TheDecoderReadsEachTargetBehindTheStartTokenAndCutTextsStillEnd) {
  auto random = [draws = 0]() mutable { return RandomKey(11).bits(draws++); };
  const auto some_text = [&] {
    std::string text = "a";
    for (size_t left = random() % 9; left > 0; --left) text += "the door "[random() % 9];
    return text;
  };
  options_ = {.source_prefix = "do:", .max_source_length = 9, .max_target_length = 5};
  std::string file = "in,out\n";
  std::vector<std::pair<std::string, std::string>> rows(60);
  for (auto& [source, target] : rows) {
    source = some_text();
    target = some_text();
    file += source + "," + target + "\n";
  }
  const auto data = load("rows.csv", file, Split::train);
  const auto cut = [](Ids ids, size_t most) {
    ids.resize(std::min(ids.size(), most));
    ids.back() = eos;
    return ids;
  };
  Batch expected;
  for (int64_t id = 0; id < data->size(); ++id) {
    const Ids source = cut(ids_of("do:" + rows[id].first), 9);
    const Ids target = cut(ids_of(rows[id].second), 5);
    EXPECT_EQ(data->tokens(id), std::ssize(source) + std::ssize(target));
    EXPECT_EQ(data->targets(id), std::ssize(target));
    expected.example_ids.push_back(id);
    expected.tokens.insert(expected.tokens.end(), source.begin(), source.end());
    expected.labels.insert(expected.labels.end(), target.begin(), target.end());
    expected.target_tokens.push_back(start);
    expected.target_tokens.insert(expected.target_tokens.end(), target.begin(), target.end() - 1);
    expected.offsets.push_back(static_cast<int32_t>(expected.tokens.size()));
    expected.target_offsets.push_back(static_cast<int32_t>(expected.labels.size()));
  }
  const Batch batch = data->batch(expected.example_ids);
  ASSERT_EQ(batch.sequences(), 60);
  for (const auto field : {&Batch::tokens, &Batch::offsets, &Batch::labels, &Batch::target_tokens,
                           &Batch::target_offsets}) {
    EXPECT_EQ(batch.*field, expected.*field);
  }
  EXPECT_THAT(log(), HasSubstr("a source that is cut to the 9 tokens of --max_source_length"));
  EXPECT_THAT(log(), HasSubstr("a target that is cut to the 5 tokens of --max_target_length"));
}

TEST_F(Seq2Seq, APipeGivesAllItsRows) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const std::string rows = "in,out\ngo,F a\nstop,F b\n";
  ASSERT_EQ(write(ends[1], rows.data(), rows.size()), std::ssize(rows));
  close(ends[1]);
  const TaskOptions task{.task = "seq2seq", .train_file = "/dev/fd/" + std::to_string(ends[0])};
  Log silent;
  EXPECT_EQ(
      load_dataset(Split::train, task, tokenizer_, {.vocabulary = vocabulary_}, silent)->size(), 2);
  close(ends[0]);
}

TEST_F(Seq2Seq, TheFirstTwoColumnsAreReadInEveryFormat) {
  EXPECT_EQ(first_pair("a.csv", "z,a\n\"go, now\",F a\n"), "go, now > F a");
  EXPECT_EQ(first_pair("a.tsv", "z\ta\ngo\tF a\n"), "go > F a");
  EXPECT_EQ(first_pair("a.json", R"([{"z": "go", "a": "F a"}])"), "go > F a");
  EXPECT_EQ(first_pair("pandas.csv", ",z,a\n0,go,F a\n"), "go > F a");
  EXPECT_EQ(log(), "");
  EXPECT_EQ(first_pair("wide.csv", "kind,z,a\nvisit,go,F a\n"), "visit > go");
  EXPECT_THAT(log(), HasSubstr("\"kind\" is taken as the source and \"z\" as the target"));
}

TEST_F(Seq2Seq, OtherSplitsHaveTheColumnsOfTheTrainingFile) {
  options_.columns_from = folder_.write("train.csv", "z,a\ngo,F b\n");
  EXPECT_EQ(first_pair("swapped.csv", "a,z\nF a,go\n"), "go > F a");
}

TEST_F(Seq2Seq, TranslationRowsAreReadByTheirLanguages) {
  const std::string row = R"({"id": 1, "translation": {"de": "hund", "en": "dog"}})";
  EXPECT_THAT(error_of("t.jsonl", row),
              HasSubstr(R"(give --source_lang and --target_lang; "translation" has "de", "en")"));
  options_ = {.source_lang = "en_XX", .target_lang = "de"};
  EXPECT_EQ(first_pair("t.jsonl", row), "dog > hund");
  EXPECT_EQ(first_pair("t.csv", "de,en\nhund,dog\n"), "dog > hund");
  options_.target_lang = "ro";
  EXPECT_THAT(error_of("t.jsonl", row),
              HasSubstr(R"(no row has a "ro" field; the first has "de")"));
}

TEST_F(Seq2Seq, BadFilesAreRefusedWithThePlaceAndTheCause) {
  EXPECT_THAT(error_of("a.csv", "z,a\n"), HasSubstr("a.csv: the file has no rows"));
  EXPECT_THAT(error_of("a.csv", "z\ngo\n"), HasSubstr("expected a source and a target column"));
  EXPECT_THAT(error_of("a.csv", "z,a\ngo,\n"), HasSubstr("no row has text in both"));
  EXPECT_THAT(error_of("a.jsonl", "{\"z\": \"go\", \"a\": \"b\"}\n{\"z\": \"go\", \"a\": [1]}"),
              HasSubstr("line 2: \"a\" should be a string"));
  vocabulary_ = 3;
  EXPECT_THAT(error_of("a.csv", "z,a\ngo,a\n"), HasSubstr("line 2: the token"));
  options_ = {.source_column = "z", .target_column = "formla"};
  EXPECT_THAT(error_of("a.csv", "z,formula\ngo,a\n"), HasSubstr("did you mean formula?"));
}

TEST_F(Seq2Seq, RowsWithAnEmptySideAreLeftOutButATestFileKeepsItsLines) {
  const std::string file = "z,a\ngo,\n ,F a\nstay,G a\n";
  EXPECT_THAT(load("a.csv", file)->describe(), HasSubstr("; 2 left out"));
  EXPECT_THAT(log(), HasSubstr("1 row has an empty target and is left out"));
  EXPECT_THAT(log(), HasSubstr("1 row has an empty source and is left out"));

  const auto test = load("a.csv", file, Split::test);
  ASSERT_EQ(test->size(), 3);
  const Batch batch = test->batch(std::vector<int64_t>{0});
  EXPECT_THAT(batch.target_tokens, ElementsAre(start));
  EXPECT_THAT(batch.labels, ElementsAre(no_label));
  EXPECT_EQ(best_exact_match(*test), 100);

  const auto bare = load("bare.csv", "z\ngo\n", Split::test);
  EXPECT_THAT(bare->describe(), HasSubstr("without targets"));
  EXPECT_TRUE(bare->batch(std::vector<int64_t>{0}).labels.empty());
  EXPECT_EQ(log(), "");
}

TEST_F(Seq2Seq, ATargetThatTheVocabularyCannotSpellIsReportedAndNeverMatched) {
  const auto data = load("a.csv", "z,a\ngo,G {a}\ngo,G a\ngo,{{\n");
  EXPECT_THAT(log(),
              HasSubstr("2 rows have a target with characters that the vocabulary cannot spell"));
  EXPECT_THAT(log(), HasSubstr(R"("{" in 2 rows, "}" in 1 row (first: )"));
  EXPECT_THAT(log(), Not(HasSubstr("a source")));
  EXPECT_EQ(best_exact_match(*data), 33.3333);
}

TEST_F(Seq2Seq, ExactMatchForgivesOnlyWhiteSpaceThatTheTokenizerCannotKeep) {
  const auto spaced = load("a.csv", "z,a\ngo,\" F  a\nb \"\n");
  EXPECT_EQ(log(), "");
  EXPECT_EQ(best_exact_match(*spaced), 100);
  EXPECT_FALSE(spaced->text_pairs()->rows().front().is_matched_by("F ab"));

  EXPECT_EQ(best_exact_match(*load("a.csv", "z,a\ngo,ﬁre\n")), 0);
  EXPECT_THAT(log(), HasSubstr("1 row has a target whose characters the tokenizer changes"));
}

TEST_F(Seq2Seq, ReferencesAreNotCutWithTheirLabels) {
  options_.val_max_target_length = 3;
  const auto data = load("a.csv", "z,a\ngo,a b c d e\n");
  EXPECT_THAT(log(), HasSubstr("3 tokens of --val_max_target_length"));
  EXPECT_EQ(data->targets(0), 3);
  EXPECT_EQ(best_exact_match(*data), 0);
}

TEST_F(Seq2Seq, PlainPredictionsHaveOneLineEach) {
  write_plain_predictions(std::vector<TextPrediction>{{"a\nb"}, {""}, {"c"}}, folder_ / "out.txt");
  EXPECT_EQ(read_file(folder_ / "out.txt"), "a b\n\nc\n");
}

}  // namespace
}  // namespace lockstep::testing
