#include "lockstep/tasks/corpus.hpp"

#include <gmock/gmock.h>

#include "lockstep/base/json.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/weights.hpp"
#include "lockstep/tasks/opennmt_checkpoint.hpp"
#include "lockstep/tasks/word_vectors.hpp"
#include "support/encodings.hpp"
#include "support/files.hpp"
#include "support/mutations.hpp"

namespace lockstep {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::input_error_of;
using ::testing::Not;
using WordList = std::vector<std::string>;

std::string opennmt_fixture(const std::string& name) {
  return testing::source_path("tests/tasks/fixtures/opennmt") / name;
}

std::vector<float> whole_tensor(const WeightSource& source, const TensorInfo& info) {
  std::vector<float> values(info.count());
  source.read(info.name, 0, host_view(values));
  return values;
}

// [[source, <s> target </s>], ...]
Json examples_of(const Dataset& data) {
  Json examples = Json::array();
  for (int64_t id = 0; id < data.size(); ++id) {
    Batch batch = data.batch({&id, 1});
    EXPECT_EQ(data.tokens(id), batch.tokens.size() + batch.target_tokens.size());
    EXPECT_EQ(data.targets(id), batch.labels.size());
    batch.labels.insert(batch.labels.begin(), batch.target_tokens.front());
    EXPECT_TRUE(
        std::ranges::equal(batch.target_tokens, std::span(batch.labels).first(data.targets(id))));
    examples.push_back(Json::array({batch.tokens, batch.labels}));
  }
  return examples;
}

class Corpora : public ::testing::Test {
 protected:
  Corpora() {
    options_.train = {{"", opennmt_fixture("train.src"), opennmt_fixture("train.tgt")}};
    options_.validation = {"", opennmt_fixture("valid.src"), opennmt_fixture("valid.tgt")};
  }

  CorpusFiles files(const std::string& name, std::string_view source, std::string_view target) {
    return {name, folder_.write(name + ".src", source), folder_.write(name + ".tgt", target)};
  }
  Corpus load() { return load_corpus(options_, std::nullopt, log_); }
  std::string error() {
    return input_error_of([&] { load(); });
  }
  std::string logged() const { return read_file(folder_ / "log"); }

  void expect_as_in_opennmt(const char* run) {
    const Json expected = read_json(opennmt_fixture("expected_1.json"))[run];
    const Corpus corpus = load();
    EXPECT_EQ(Json(corpus.vocabularies.source.words()), expected["src"]);
    EXPECT_EQ(Json(corpus.vocabularies.target.words()), expected["tgt"]);
    EXPECT_EQ(examples_of(*corpus.train), expected["train"]);
    EXPECT_EQ(examples_of(*corpus.validation), expected["valid"]);
  }

  testing::ScratchFolder folder_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_file_{
      std::fopen((folder_ / "log").c_str(), "w"), std::fclose};
  Log log_{log_file_.get()};
  CorpusOptions options_;
};

TEST_F(Corpora, ShardsGiveOpenNmtsIds) {
  options_ = {.prefix = opennmt_fixture("data")};
  expect_as_in_opennmt("data");
}

TEST_F(Corpora, TextIsFilteredAndCountedAsPreprocessDoes) {
  options_.source.longest = options_.target.longest = 7;
  options_.target.vocabulary_size = 6;
  expect_as_in_opennmt("data");
}

TEST_F(Corpora, SentencesAreCutBeforeTheyAreFiltered) {
  options_.source = {.cut_to = 3, .longest = 4};
  options_.target.min_frequency = 5;
  expect_as_in_opennmt("cut");
}

TEST_F(Corpora, ASharedVocabularyAddsBothSidesCounts) {
  options_.share_vocabulary = true;
  options_.source.vocabulary_size = 9;
  options_.vocabulary_multiple = 8;
  expect_as_in_opennmt("shared");
}

TEST_F(Corpora, AVocabularyFileIsLaidOutAsEachVersionDoes) {
  options_.source = {.vocabulary = opennmt_fixture("counted.vocab"), .vocabulary_size = 7};
  options_.target = {.vocabulary = opennmt_fixture("counted.vocab"), .min_frequency = 4};
  EXPECT_THAT(load().vocabularies.target.words(),
              ElementsAre("<unk>", "<blank>", "<s>", "</s>", "c", "a", "b"));
  options_.version_3_vocabularies = true;
  options_.vocabulary_multiple = 3;
  const Json expected = read_json(opennmt_fixture("expected_3.json"));
  EXPECT_EQ(Json(load().vocabularies.source.words()), expected["src"]);
  EXPECT_EQ(Json(load().vocabularies.target.words()), expected["tgt"]);

  options_.source.vocabulary = folder_.write("bad", "a 3\nb three\n");
  EXPECT_THAT(error(), HasSubstr("bad, line 2: expected a word and its count"));
}

TEST_F(Corpora, AVocabularyThatLacksMostOfTheWordsGetsAWarning) {
  options_ = {.train = {files("text", "a b c a\n", "x\n")}};
  options_.source.vocabulary = folder_.write("half", "a\n");
  load();
  EXPECT_THAT(logged(), Not(HasSubstr("not in the vocabulary")));
  options_.source.vocabulary = folder_.write("commas", "a,2\nb,1\nc,1\n");
  load();
  EXPECT_THAT(logged(), HasSubstr("4 of its pairs' 4 source words are not in the vocabulary"));
}

TEST_F(Corpora, FilesOfUnequalLengthAreRefusedWithBothCounts) {
  options_.train = {files("short", "a\nb\nc\n", "x\ny\n")};
  EXPECT_THAT(error(),
              AllOf(HasSubstr("short.src has 3 lines"), HasSubstr("short.tgt has 2 lines")));
}

TEST_F(Corpora, LineEndsAndMarksChangeNothing) {
  options_.train = {files("plain", "a b\nc\n", "x\ny z\n")};
  const Json expected = examples_of(*load().train);
  for (const char* source : {"\uFEFFa b\r\nc\r\n", "a b\rc", "a\rb\nc\n\n \n", " a\u3000b \nc"}) {
    options_.train = {files("odd", source, "x\ny z\n")};
    EXPECT_EQ(examples_of(*load().train), expected) << source;
  }
}

TEST_F(Corpora, EmptySidesAndFeaturesAreNamedByLine) {
  options_.train = {files("gap", "a\nb\nc\n", "x\n\nz\n")};
  EXPECT_EQ(load().train->size(), 2);
  EXPECT_THAT(logged(), HasSubstr("gap.tgt, line 2: it has no words"));
  options_.empty_lines = EmptyLines::error;
  EXPECT_THAT(error(), HasSubstr("gap.tgt, line 2"));
  options_.train = {files("tags", "a\nb\uFFE8N\n", "x\ny\n")};
  EXPECT_THAT(error(), HasSubstr("tags.src, line 2: words have features"));
}

TEST_F(Corpora, WeightedCorporaTakeTurnsAndNeedTheirFilesNoMore) {
  options_.train = {files("large", "a\nb\nc\nd\ne\n", "x\nx\nx\nx\nx\n"),
                    files("small", "y\nz\n", "x\nx\n")};
  options_.train[0].weight = 2;
  const Corpus corpus = load();
  fs::remove_all(folder_.path());
  std::string order;
  for (int64_t id = 0; id < corpus.train->size(); ++id) {
    order += corpus.vocabularies.source.decode(corpus.train->batch({&id, 1}).tokens);
  }
  EXPECT_EQ(order, "abycdzeay");
}

TEST_F(Corpora, AMissingShardIsNoticed) {
  for (const char* name : {"data.vocab.pt", "data.train.0.pt"}) {
    fs::copy(opennmt_fixture(name), folder_.path());
  }
  options_ = {.prefix = folder_ / "data"};
  EXPECT_EQ(load().validation, nullptr);
  fs::copy(opennmt_fixture("data.train.1.pt"), folder_ / "data.train.2.pt");
  EXPECT_THAT(error(), HasSubstr("data.train.1.pt is missing"));
}

TEST_F(Corpora, SavedVocabulariesKeepTheirIdsAndTheirCase) {
  options_.lower = true;
  const Vocabularies made = load().vocabularies;
  EXPECT_FALSE(made.source.find("Cat"));
  for (const auto& [name, text] : made.files()) folder_.write(name, text);
  const Vocabularies saved = Vocabularies::load(folder_.path());
  EXPECT_EQ(saved.target.words(), made.target.words());
  EXPECT_THAT(saved.encode_source("CAT ÉCLAIR new"),
              ElementsAre(made.source.find("cat"), made.source.find("éclair"), 0));

  options_ = {.train = {files("more", "DOG\n", "HUND\n")}};
  EXPECT_EQ(examples_of(*load_corpus(options_, saved, log_).train)[0][0][0], made.source.id("dog"));
  folder_.write(source_vocabulary_name, "<unk>\ncat\n");
  EXPECT_THAT(input_error_of([&] { Vocabularies::load(folder_.path()); }),
              HasSubstr("it has 2 words"));
}

TEST_F(Corpora, OpenNmtsCheckpointsGiveWeightsWordsAndFlags) {
  for (const std::string version : {"1", "3"}) {
    const auto saved = read_opennmt_checkpoint(opennmt_fixture("model_" + version + ".pt"));
    const Json words = read_json(opennmt_fixture("expected_" + version + ".json"));
    EXPECT_EQ(Json(saved.vocabularies.target.words()), words.value("data", words)["tgt"]);
    EXPECT_EQ(saved.step, 3);
    const Json flags = Json::parse(saved.options);
    EXPECT_EQ(flags.at(version == "1" ? "enc_rnn_size" : "enc_hid_size"), 4);
    EXPECT_EQ(flags.at("dropout"), Json::array({0.3}));
    const auto expected = open_safetensors(opennmt_fixture("model_" + version + ".safetensors"));
    EXPECT_EQ(saved.weights->tensors().size(), expected->tensors().size());
    for (const TensorInfo& info : expected->tensors()) {
      EXPECT_EQ(whole_tensor(*saved.weights, info), whole_tensor(*expected, info)) << info.name;
    }
  }
}

TEST_F(Corpora, AnyDamageToOpenNmtsFilesIsAnInputErrorOrIsHarmless) {
  log_ = Log();
  testing::expect_only_input_errors(opennmt_fixture("model_1.pt"), 200, read_opennmt_checkpoint);
  testing::expect_only_input_errors(opennmt_fixture("data.vocab.pt"), 200,
                                    [&](const fs::path& path) {
                                      options_.source.vocabulary = path;
                                      load();
                                    });
  const Vocabularies known = read_opennmt_checkpoint(opennmt_fixture("model_1.pt")).vocabularies;
  testing::expect_only_input_errors(
      opennmt_fixture("data.train.0.pt"), 200, [&](const fs::path& path) {
        load_corpus({.prefix = path.parent_path() / "data"}, known, log_);
      });
}

class WordVectors : public Corpora {
 protected:
  // The source table of `words_`, read in two pieces that cut a row.
  std::vector<float> table(int64_t width) {
    slot_ = {"source", {words_.size(), width}, {.bound = 0.1F}};
    const auto tables = starting_tables(options_, {words_, words_},
                                        {slot_, {"target"}, /*source_is_frozen=*/true}, key_, log_);
    std::vector<float> values(words_.size() * width);
    const int64_t cut = (2 * width) + 1;
    tables->read("source", 0, host_view(std::span(values).first(cut)));
    tables->read("source", cut, host_view(std::span(values).subspan(cut)));
    return values;
  }
  std::vector<float> table_from(std::string_view contents, int64_t width) {
    options_.source.vectors = folder_.write("vectors", contents);
    return table(width);
  }
  std::string error_for(std::string_view contents) {
    return input_error_of([&] { table_from(contents, 2); });
  }

  static std::string binary(const std::string& word, std::vector<float> values) {
    return word + " " + std::string(reinterpret_cast<char*>(values.data()), 4 * values.size());
  }

  WordVocabulary words_{WordList{"<unk>", "<blank>", "a", "b", "c", "d", "e"}, "words"};
  Slot slot_;
  RandomKey key_{7};
};

TEST_F(WordVectors, MissingWordsAndANarrowWidthAreReportedAndFilledAsInOpenNmt) {
  const auto values = table_from("a 1 2 3 4\nother 0 0 0 1\nc 5 6 7 8\ne -1 1e-2 0 4\n", 6);
  EXPECT_THAT(logged(), AllOf(HasSubstr("3/5 words (60.0%)"), HasSubstr("stay zero: b, d"),
                              HasSubstr("width 4, and the model's table has width 6")));
  std::vector<float> expected(values.size());
  initialize(slot_, key_, 0, expected);
  const std::vector<std::array<float, 4>> rows{{},           {}, {1, 2, 3, 4},     {},
                                               {5, 6, 7, 8}, {}, {-1, 1e-2F, 0, 4}};
  for (size_t row = 0; row < rows.size(); ++row) std::ranges::copy(rows[row], &expected[row * 6]);
  EXPECT_EQ(values, expected);
}

TEST_F(WordVectors, EveryFormatGivesTheSameTableAndAWideVectorIsCut) {
  const std::vector<float> expected{0, 0, 0, 0, 1, 2, 0, 0, 4, 5.5, 0, 0, 0, 0};
  const std::string first = binary("c", {4, 5.5, 6});
  const std::string second = binary("a", {1, 2, 3});
  for (const std::string& contents :
       WordList{"c 4 5.5 6\n. . . 0 0 0\na 1 2 3", "\uFEFFc\t4 5.5 6\r\n\r\na 1 2 3\r\n",
                "2 3\nc 4 5.5 6 \na 1 2 3 \n", "2 3\n" + first + second,
                "2 3\n" + first + "\n" + second + "\n", testing::gzipped("2 3\n" + first + second),
                testing::encoded("\uFEFFc 4 5.5 6\r\na 1 2 3\r\n", "UTF-16LE")}) {
    EXPECT_EQ(table_from(contents, 2), expected) << contents;
  }
  EXPECT_THAT(logged(), AllOf(HasSubstr("2 binary word2vec vectors"), HasSubstr("cut off")));
}

TEST_F(WordVectors, BadFilesAreRefusedWithThePlace) {
  EXPECT_THAT(error_for("a 1 2\nb 1\n"), HasSubstr("line 2: it has 1 number, where the first"));
  EXPECT_THAT(error_for("a 1 2\nb 1 2 3\n"), HasSubstr("line 2: it has 3 numbers"));
  EXPECT_THAT(error_for("a 1 2\nb 1 nan\n"), HasSubstr("line 2: \"nan\" is not a finite number"));
  EXPECT_THAT(error_for("3 2\na 1 2\nb 1 2\n"), HasSubstr("promises 3 vectors, and it has 2"));
  EXPECT_THAT(error_for("2 2\n" + binary("a", {1, 2}) + binary("b", {1})), HasSubstr("truncated"));
  EXPECT_THAT(error_for("a 1 2\rb 1 2\r"), HasSubstr("line 1: \"b\" is not a number"));
  EXPECT_THAT(error_for("x 1 2\n"), HasSubstr("none of the 5 source words"));
  EXPECT_THAT(error_for("\x1F\x8B"), HasSubstr("gzip"));
}

TEST_F(WordVectors, AnyDamageToAFileOfVectorsIsAnInputErrorOrIsHarmless) {
  log_ = Log();
  const auto read = [&](const fs::path& path) {
    options_.source.vectors = path;
    table(4);
  };
  const std::string floats = "2 3\n" + binary("c", {4, 5.5, 6}) + "\n" + binary("a", {1, 2, 3});
  testing::expect_only_input_errors(folder_.write("binary", floats), 100, read);
  testing::expect_only_input_errors(folder_.write("text", "c 4 5.5 6\na 1 2 3\n"), 100, read);
  words_ = read_opennmt_checkpoint(opennmt_fixture("model_1.pt")).vocabularies.source;
  testing::expect_only_input_errors(opennmt_fixture("embeddings.enc.pt"), 100, read);
}

TEST_F(WordVectors, ATensorFitsOnlyItsOwnVocabularyAndItsZeroRowsAreMissingWords) {
  options_ = {.prefix = opennmt_fixture("data"),
              .source = {.vectors = opennmt_fixture("embeddings.enc.pt")}};
  EXPECT_THAT(input_error_of([&] { table(3); }), HasSubstr("the source vocabulary has 7 words"));
  words_ = load().vocabularies.source;
  const std::vector<float> values = table(3);
  EXPECT_THAT(std::span(values).subspan(9, 9), ElementsAre(9, 10, 11, 0, 0, 0, 15, 16, 17));
  EXPECT_THAT(logged(), AllOf(HasSubstr("1 missing word stay zero: " + words_.word(4)),
                              Not(HasSubstr("model's table has width"))));
}

}  // namespace
}  // namespace lockstep
