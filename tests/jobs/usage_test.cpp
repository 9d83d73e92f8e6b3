// The binary's usage text and `lockstep tokenize`, as a newcomer meets them.
#include "data/fake_hub.hpp"
#include "job.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::MatchesRegex;
using ::testing::StartsWith;

using Usage = Job;
using Tokenize = Job;

const std::string tokenize = "tokenize --tokenizer_name inputs/tiny-roberta ";

TEST_F(Usage, HelpListsEachCommandAndEachHasItsOwn) {
  const std::string usage = succeed("--help");
  for (const std::string command : {"train", "tokenize", "inspect", "export", "prune"}) {
    EXPECT_THAT(usage, HasSubstr("\n  " + command + " "));
    const std::string help = succeed(command + " --help");
    EXPECT_THAT(help, HasSubstr("lockstep " + command + " "));
    EXPECT_EQ(succeed("help " + command), help);
  }
  const Outcome bare = run("");
  EXPECT_THAT(bare.codes, ElementsAre(2));
  EXPECT_EQ(bare.err, usage);
}

TEST_F(Usage, TheVersionIsOneLine) {
  EXPECT_THAT(succeed("--version"), MatchesRegex("lockstep [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST_F(Usage, AWrongOrMissingCommandGetsTheListOfThem) {
  expect_failure(run("trian"), 2, {"unknown command 'trian'", "train, sweep, plan, download"});
  expect_failure(run("--do_train"), 2, {"lockstep train FLAGS"});
}

TEST_F(Usage, AMisplacedTokenIsNotRepeated) {
  for (const std::string& line : std::vector<std::string>{
           "--token=SECRET train", "token=SECRET", "hf_SECRET", tokenize + "--tokenSECRET",
           tokenize + "--tokn=SECRET", tokenize + "--tokn SECRET", tokenize + "--token= SECRET"}) {
    const Outcome outcome = run(line);
    expect_failure(outcome, 2, {});
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("SECRET"))) << line;
  }
}

TEST_F(Tokenize, ATextAPairAndAFileOfThemGiveTheSameLines) {
  const std::string single = succeed(tokenize + "--text a");
  const std::string pair = succeed(tokenize + "--text a --text_pair é");
  EXPECT_THAT(single,
              AllOf(StartsWith(R"({"input_ids":[0,)"),
                    HasSubstr(R"("tokens":["<s>","a","</s>"],)"
                              R"("offsets":[[0,0],[0,1],[0,0]],"token_type_ids":[0,0,0]})")));
  EXPECT_THAT(pair, HasSubstr(R"(["<s>","a","</s>","</s>",)"));
  folder_.write("rows.jsonl", "{\"text\": \"a\"}\n{\"text\": \"a\", \"text_pair\": \"é\"}\n");
  EXPECT_EQ(succeed(tokenize + "--file rows.jsonl"), single + pair);
  folder_.write("lines.txt", "a\r\na\n");
  EXPECT_EQ(succeed(tokenize + "--file lines.txt"), single + single);
}

TEST_F(Tokenize, DecodesWithOrWithoutTheSpecialTokens) {
  EXPECT_THAT(succeed(tokenize + "--text é --decode"), HasSubstr(R"("decoded":"<s>é</s>"})"));
  EXPECT_THAT(succeed(tokenize + "--text é --decode --skip_special_tokens"),
              HasSubstr(R"("decoded":"é"})"));
}

TEST_F(Tokenize, AnEmptyTextDoesNotTakeTheNextFlagForItsValue) {
  EXPECT_THAT(succeed(tokenize + "--text= --no_special_tokens"), StartsWith(R"({"input_ids":[],)"));
}

TEST_F(Tokenize, ANameOnTheHubIsDownloadedAndThenFoundOffline) {
  FakeHub hub;
  hub.files = {{"tokenizer.json", text("inputs/tiny-roberta/tokenizer.json")}};
  const std::string line = "tokenize --tokenizer_name org/model --cache_dir cache --text a";
  const std::string expected = succeed(tokenize + "--text a");
  expect_failure(run(line), 2, {"org/model", "HF_HUB_OFFLINE"});
  const Outcome online =
      run(line, {.environment = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + hub.endpoint()}});
  EXPECT_EQ(online.out, expected);
  EXPECT_THAT(online.err, HasSubstr("downloading tokenizer.json"));
  EXPECT_EQ(succeed(line), expected);
}

TEST_F(Tokenize, EachMistakeIsNamed) {
  folder_.write("bad.jsonl", "{\"text\": \"a\"}\n{\"text\": 5}\n");
  expect_failure(run(tokenize + "--file bad.jsonl"), 2, {"bad.jsonl, line 2", "must be a string"});
  expect_failure(run(tokenize + "--file absent.txt"), 2, {"absent.txt", "No such file"});
  expect_failure(run(tokenize + "--text two words"), 2, {"put quotes round"});
  expect_failure(run(tokenize + "--txt a"), 2, {"did you mean --text?"});
  expect_failure(run(tokenize), 2, {"give --text or --file"});
  expect_failure(run("tokenize --text a"), 2, {"--tokenizer_name is required"});
}

}  // namespace
}  // namespace lockstep::testing
