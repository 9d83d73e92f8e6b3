#include "lockstep/tasks/token_cache.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <barrier>
#include <csignal>
#include <thread>
#include <utility>

#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/tasks/crew.hpp"
#include "lockstep/tasks/text_pairs.hpp"
#include "support/files.hpp"
#include "support/memory.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class BareDataset final : public CachedDataset {
 public:
  using CachedDataset::CachedDataset;
  std::vector<std::string> metric_names() const override { return {}; }
  Metrics score(const Outputs& /*outputs*/, const fs::path& /*folder*/,
                const std::string& /*prefix*/) const override {
    return {};
  }
};

struct CrewTable {
  explicit CrewTable(int members) : all_there(members), brought(members) {}
  std::barrier<> all_there;
  std::vector<std::string> brought;
};

class ThreadCrew final : public Crew {
 public:
  ThreadCrew(CrewTable& table, int index) : table_(table), index_(index) {}
  int index() const override { return index_; }
  int size() const override { return static_cast<int>(table_.brought.size()); }
  std::vector<std::string> exchange(std::string_view bytes) override {
    table_.brought[index_] = bytes;
    table_.all_there.arrive_and_wait();
    std::vector<std::string> all = table_.brought;
    table_.all_there.arrive_and_wait();
    return all;
  }

 private:
  CrewTable& table_;
  int index_;
};

std::string everything_in(const Dataset& data) {
  std::string text = data.describe();
  for (int64_t id = 0; id < data.size(); ++id) {
    const Batch one = data.batch({&id, 1});
    text += fmt::format("\n{} {} | {} | {} | {} | {}", data.tokens(id), data.targets(id),
                        fmt::join(one.tokens, " "), fmt::join(one.token_types, " "),
                        fmt::join(one.labels, " "), fmt::join(one.target_tokens, " "));
    if (data.text_pairs() != nullptr) text += data.text_pairs()->rows()[id].reference;
  }
  return text;
}

class TokenCache : public ::testing::Test {
 protected:
  // A task whose row i gives `length` tokens of value i. Each row counts as a large one.
  BareDataset numbers(const TokenCacheOptions& options, Log& log) {
    const auto prepare = [&](Preparation& preparation) {
      for (int32_t i = 0; i < rows_; ++i) {
        preparation.add(100'000, [this, i] {
          ++tokenized_;
          if (i >= first_bad_row_) throw InputError("row {} is bad", i);
          return TokenizedRow{{{.tokens = std::vector<int32_t>(length_, i), .labels = {-i}}}};
        });
      }
      preparation.finish();
      preparation.log().warn("{}, line 3: something is odd", file_);
      return SplitSummary{"some numbers"};
    };
    return BareDataset(
        tokenize_once({{file_}, "numbers"}, {tokenizer_, {}, options, log}, prepare));
  }

  void expect_numbers(const Dataset& data) const {
    ASSERT_EQ(data.size(), rows_);
    for (int64_t id = 0; id < rows_; ++id) {
      const Batch one = data.batch({&id, 1});
      ASSERT_TRUE(one.tokens == std::vector<int32_t>(length_, id));
      ASSERT_EQ(one.labels.at(0), -id);
    }
  }

  std::string logged_by(const std::function<void(Log&)>& action) const {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(
        std::fopen((folder_ / "log").c_str(), "w"), std::fclose);
    Log log(out.get());
    action(log);
    return read_file(folder_ / "log");
  }

  // Checks the examples, and returns the log.
  std::string load_numbers() {
    tokenized_ = 0;
    return logged_by([&](Log& log) { expect_numbers(numbers(cache_, log)); });
  }

  // Each member has the folder of that name. Returns their errors.
  std::vector<std::string> load_as_crew(const std::vector<std::string>& folders) {
    tokenized_ = 0;
    CrewTable table(static_cast<int>(folders.size()));
    std::vector<std::string> errors(folders.size());
    std::vector<std::thread> members;
    members.reserve(folders.size());
    for (int i = 0; i < std::ssize(folders); ++i) {
      members.emplace_back([&, i] {
        ThreadCrew crew(table, i);
        Log silent;
        errors[i] = input_error_of(
            [&] { expect_numbers(numbers({folder_ / folders[i], false, 1, &crew}, silent)); });
      });
    }
    for (std::thread& member : members) member.join();
    return errors;
  }

  std::vector<fs::path> entries(const std::string& name = "cache") const {
    return {fs::directory_iterator(folder_ / name), fs::directory_iterator()};
  }

  // Each change must give other examples, and the same ones whether or not they are cached.
  void expect_each_change_counts(const std::vector<std::function<void()>>& changes) {
    const auto load = [&](const std::string& cache) {
      task_.token_cache.folder = cache;
      std::string examples;
      std::string said = logged_by([&](Log& log) {
        examples = everything_in(*load_dataset(split_, task_, tokenizer_, limits_, log));
      });
      const bool was_cached = said.find("its tokens are in") != std::string::npos;
      if (was_cached) said.erase(0, said.find('\n') + 1);
      return std::pair(said + examples, was_cached);
    };
    std::string last;
    for (size_t i = 0; i < changes.size(); ++i) {
      SCOPED_TRACE(fmt::format("change {}", i));
      changes[i]();
      const std::string fresh = load("").first;
      EXPECT_NE(fresh, std::exchange(last, fresh));
      EXPECT_EQ(load(cache_.folder), std::pair(fresh, false));
      EXPECT_EQ(load(cache_.folder), std::pair(fresh, true));
    }
  }

  void give(const std::string& name, const std::string& contents) {
    task_.train_file = task_.validation_file = task_.test_file = folder_.write(name, contents);
  }

  ScratchFolder folder_;
  TokenCacheOptions cache_{folder_ / "cache"};
  Tokenizer tokenizer_ = Tokenizer::load(source_path("inputs/seq2seq/tiny-t5"));
  std::string file_ = folder_.write("rows.txt", "rows");
  int32_t rows_ = 300;
  int32_t length_ = 5;
  int32_t first_bad_row_ = INT32_MAX;
  std::atomic<int> tokenized_ = 0;
  TaskOptions task_;
  Split split_ = Split::train;
  ModelLimits limits_{.vocabulary = 100'000, .positions = 512};
};

TEST_F(TokenCache, ACopyUnderAnotherNameIsNotTokenizedAgainAndGetsTheWarnings) {
  EXPECT_EQ(load_numbers(), "warning: " + file_ + ", line 3: something is odd\n");
  EXPECT_EQ(tokenized_, rows_);
  file_ = folder_.write("elsewhere/copy.txt", "rows");
  EXPECT_EQ(load_numbers(),
            fmt::format("{0}: its tokens are in {1}\nwarning: {0}, line 3: something is odd\n",
                        file_, entries().at(0).string()));
  EXPECT_EQ(tokenized_, 0);
}

TEST_F(TokenCache, OtherContentsOfTheSameSizeAndAgeAreTokenized) {
  load_numbers();
  const fs::file_time_type written = fs::last_write_time(file_);
  folder_.write("rows.txt", "ROWS");
  fs::last_write_time(file_, written);
  load_numbers();
  EXPECT_EQ(tokenized_, rows_);
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(TokenCache, OverwritingTokenizesAgainAndReplacesOnlyAnEntryThatDiffers) {
  load_numbers();
  fs::create_hard_link(entries().at(0), folder_ / "first");
  cache_.overwrite = true;
  load_numbers();
  EXPECT_EQ(tokenized_, rows_);
  EXPECT_TRUE(fs::equivalent(entries().at(0), folder_ / "first"));
  ++length_;
  load_numbers();
  cache_.overwrite = false;
  load_numbers();
  EXPECT_EQ(tokenized_, 0);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(TokenCache, ADamagedEntryIsNamedAndReplaced) {
  load_numbers();
  const fs::path entry = entries().at(0);
  const std::string whole = read_file(entry);
  for (const size_t at : {size_t{0}, size_t{20}, whole.size() / 2, whole.size() - 1}) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      folder_.write(entry, damaged);
      EXPECT_THAT(load_numbers(), HasSubstr(entry.string() + ": the file is damaged or cut short"));
      EXPECT_TRUE(read_file(entry) == whole);
    }
  }
}

TEST_F(TokenCache, AFolderThatCannotBeWrittenCostsOnlyAWarning) {
  cache_.folder = file_ + "/below";
  length_ = 4000;
  EXPECT_THAT(load_numbers(), AllOf(HasSubstr("are not kept for later runs (" + cache_.folder),
                                    HasSubstr("something is odd")));
  EXPECT_EQ(tokenized_, rows_);
}

TEST_F(TokenCache, WhenEveryDiskFillsTheTokensAreHeldInMemory) {
  length_ = 8000;
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1'500'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string said = load_numbers();
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(said, AllOf(HasSubstr("are not kept"), HasSubstr("are held in memory"),
                          HasSubstr("File too large")));
  EXPECT_TRUE(entries().empty());
}

TEST_F(TokenCache, OnlyOldDraftsAreRemoved) {
  const fs::path old = folder_.write("cache/a.tokens.1.draft", "");
  const fs::path recent = folder_.write("cache/a.tokens.2.draft", "");
  const fs::path entry = folder_.write("cache/b.tokens", "");
  for (const fs::path& file : {old, entry}) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(2));
  }
  load_numbers();
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(recent));
  EXPECT_TRUE(fs::exists(entry));
}

TEST_F(TokenCache, AJobThatIsOvertakenUsesTheEntryOfTheFirst) {
  Log silent;
  const BareDataset data(
      tokenize_once({{file_}, "numbers"}, {tokenizer_, {}, cache_, silent}, [&](Preparation&) {
        load_numbers();
        return SplitSummary{"late"};
      }));
  expect_numbers(data);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(TokenCache, AFileThatChangesMeanwhileIsNotCached) {
  Log silent;
  const auto prepare = [&](Preparation&) {
    folder_.write("rows.txt", "more rows");
    return SplitSummary{};
  };
  EXPECT_THAT(input_error_of(
                  [&] { tokenize_once({{file_}, ""}, {tokenizer_, {}, cache_, silent}, prepare); }),
              HasSubstr("rows.txt: the file changed while it was read"));
  EXPECT_TRUE(entries().empty());
}

TEST_F(TokenCache, ACrewTokenizesEachRowOnceWhicheverFoldersItShares) {
  load_as_crew({"a", "a", "a"});
  EXPECT_EQ(tokenized_, rows_);
  load_as_crew({"b", "a", "rows.txt/unwritable", "c", "b"});
  EXPECT_EQ(tokenized_, rows_);
  load_as_crew({"a", "b", "c"});
  EXPECT_EQ(tokenized_, 0);
  for (const char* name : {"a", "b", "c"}) {
    ASSERT_EQ(entries(name).size(), 1);
    EXPECT_TRUE(read_file(entries(name)[0]) == read_file(entries("a")[0]));
  }
}

TEST_F(TokenCache, EveryMemberGetsTheFirstRowsError) {
  first_bad_row_ = 200;
  EXPECT_EQ(load_as_crew({"a", "a", "a"}), std::vector<std::string>(3, "row 200 is bad"));
  EXPECT_TRUE(entries("a").empty());
}

TEST_F(TokenCache, WritingAndReadingALargeEntryTakeLittleMemory) {
  rows_ = 1200;
  length_ = 50'000;
  Log silent;
  const int64_t extra = extra_memory_of([&] {
    const BareDataset data = numbers(cache_, silent);
    for (int64_t i = 0; i < rows_; ++i) {
      ASSERT_EQ(data.example(i * 7 % rows_).tokens.back(), i * 7 % rows_);
    }
  });
  ASSERT_GT(fs::file_size(entries().at(0)), 100 << 20);
  EXPECT_LT(extra, 64 << 20);
}

TEST_F(TokenCache, TheKnownHashIsThatOfTheBatches) {
  Log silent;
  const BareDataset data = numbers(cache_, silent);
  uint64_t hash = 0;
  for (int64_t id = 0; id < data.size(); ++id) {
    const Batch one = data.batch({&id, 1});
    for (const std::vector<int32_t>& values : {one.tokens, one.labels}) {
      hash = hash_bytes({reinterpret_cast<const char*>(values.data()), 4 * values.size()}, hash);
    }
  }
  EXPECT_EQ(data.known_hash(), hash);
}

TEST_F(TokenCache, APipeIsReadOnceAndNotCached) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const std::string text = "a b c d e f g h\n";
  ASSERT_EQ(write(ends[1], text.data(), text.size()), std::ssize(text));
  close(ends[1]);
  task_ = {.task = "causal-lm",
           .train_file = fmt::format("/dev/fd/{}", ends[0]),
           .causal_lm = {.block_size = 4},
           .token_cache = cache_};
  Log silent;
  EXPECT_GT(load_dataset(Split::train, task_, tokenizer_, limits_, silent)->size(), 1);
  close(ends[0]);
  EXPECT_FALSE(fs::exists(cache_.folder));
}

TEST_F(TokenCache, EveryOptionOfQuestionAnsweringIsInTheKey) {
  QuestionAnsweringOptions& qa = task_.question_answering;
  give("qa.jsonl",
       R"({"id": "1", "question": "a", "context": "a b c d e f g h i j k l m n o p q r s t u v",)"
       R"( "answers": {"text": ["b c d e f g h i j k l m n o p q r s t"], "answer_start": [2]}})"
       "\n"
       R"({"id": "2", "question": "b", "context": "a b", "answers": []})");
  expect_each_change_counts({
      [] {},
      [&] { tokenizer_ = Tokenizer::load(source_path("inputs/tiny-roberta")); },
      [&] { qa.version_2_with_negative = true; },
      [&] { qa = {.max_seq_length = 16, .doc_stride = 4, .version_2_with_negative = true}; },
      [&] { qa.doc_stride = 2; },
      [&] { task_.max_train_samples = task_.max_eval_samples = 1; },
      [&] { split_ = Split::validation; },
  });
  limits_.vocabulary = 5;
  EXPECT_THAT(input_error_of([&] {
                Log silent;
                load_dataset(split_, task_, tokenizer_, limits_, silent);
              }),
              HasSubstr("qa.jsonl, line 1 (id 1): the token"));
}

TEST_F(TokenCache, EveryOptionOfLanguageModelsIsInTheKey) {
  CausalLmOptions& lm = task_.causal_lm;
  task_.task = "causal-lm";
  lm.block_size = 4;
  tokenizer_ = Tokenizer::load(source_path("inputs/tiny-roberta"));
  const std::string chat =
      R"({"note": "a b c d e f", "messages": [{"role": "user", "content": "a"}, )"
      R"({"role": "assistant", "content": "b"}]})";
  const auto give_template = [&](const std::string& mark) {
    lm.chat_template = folder_.write(
        "chat.jinja", "{% for m in messages %}" + mark + "{{ m.content }}</s>{% endfor %}");
  };
  expect_each_change_counts({
      [&] { give("a.txt", "a b c d\ne f g h\ni j k l\nm n o p\n"); },
      [&] { lm.block_size = 3; },
      [&] { lm.keep_linebreaks = false; },
      [&] { task_.hold_out_validation = true, lm.validation_split_percentage = 25; },
      [&] { lm.validation_split_percentage = 50; },
      [&] { split_ = Split::validation; },
      [&] { task_.max_eval_samples = 1; },
      [&] { task_.hold_out_validation = false, give("chat.txt", chat); },
      [&] { lm.block_size = 9, give("chat.jsonl", chat), give_template("x "); },
      [&] { give_template("y "); },
      [&] {
        lm.block_size = 3;
        lm.text_column = "note";
      },
  });
}

TEST_F(TokenCache, EveryOptionOfSeq2SeqIsInTheKey) {
  Seq2SeqOptions& pairs = task_.seq2seq;
  task_.task = "seq2seq";
  expect_each_change_counts({
      [&] { give("a.csv", "en,de,fr\na b c,d e f,g h i\nj k l,m n o,p q r\n"); },
      [&] { pairs.columns_from = folder_.write("b.csv", "de,en\na,b\n"); },
      [&] { folder_.write("b.csv", "fr,en\na,b\n"); },
      [&] { pairs.source_column = "de"; },
      [&] { pairs.target_column = "fr"; },
      [&] { pairs.source_lang = "en", pairs.target_lang = "de"; },
      [&] { pairs.target_lang = "fr"; },
      [&] { pairs.source_prefix = "x "; },
      [&] { pairs.max_source_length = 3; },
      [&] { pairs.max_target_length = 3; },
      [&] { limits_.decoder_start = 9; },
      [&] { split_ = Split::validation; },
      [&] { pairs.val_max_target_length = 2; },
      [&] { task_.max_eval_samples = 1; },
  });
}

TEST_F(TokenCache, ATokenizersSettingsAreInItsIdentity) {
  fs::copy(source_path("inputs/tiny-roberta"), folder_ / "copy");
  const std::optional<uint64_t> usual =
      Tokenizer::load(source_path("inputs/tiny-roberta")).identity();
  EXPECT_EQ(Tokenizer::load(folder_ / "copy").identity(), usual);
  folder_.write("copy/tokenizer_config.json", R"({"add_prefix_space": true})");
  EXPECT_NE(Tokenizer::load(folder_ / "copy").identity(), usual);
}

TEST_F(TokenCache, TheFolderIsBesideThatOfDatasets) {
  for (const char* name : {"HF_HOME", "HF_DATASETS_CACHE"}) unsetenv(name);
  setenv("XDG_CACHE_HOME", (folder_ / "x").c_str(), 1);
  EXPECT_EQ(token_cache_folder(""), folder_ / "x/huggingface/datasets/lockstep-tokens");
  setenv("HF_HOME", (folder_ / "h").c_str(), 1);
  EXPECT_EQ(token_cache_folder(""), folder_ / "h/datasets/lockstep-tokens");
  setenv("HF_DATASETS_CACHE", (folder_ / "d").c_str(), 1);
  EXPECT_EQ(token_cache_folder(""), folder_ / "d/lockstep-tokens");
  EXPECT_EQ(token_cache_folder("flag"), "flag/lockstep-tokens");
}

}  // namespace
}  // namespace lockstep::testing
