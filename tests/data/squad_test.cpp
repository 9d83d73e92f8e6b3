#include "lockstep/data/squad.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>

#include "lockstep/base/random.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// "Ana" is at code point 11, UTF-16 unit 12 and byte 15.
std::string row_with(const std::string& fields) {
  return R"({"context": "Zoë 😀 met  Ana", "question": "Who?", )" + fields + "}";
}

std::string row_at(int start, const std::string& text = "Ana", const std::string& id = "q7") {
  return row_with(fmt::format(R"("id": "{}", "answers": {{"text": ["{}"], "answer_start": [{}]}})",
                              id, text, start));
}

class QaRows : public ::testing::Test {
 protected:
  std::vector<QaRow> read(const std::string& contents) const {
    return read_qa_rows(folder.write("qa.json", contents));
  }
  std::string error_for(const std::string& contents) const {
    return input_error_of([&] { read(contents); });
  }

  ScratchFolder folder;
};

TEST_F(QaRows, EveryLayoutGivesTheSameRowsAndItsOwnPlaces) {
  const std::string a = row_at(11, "Ana", "a");
  const std::string b = row_at(0, "Zoë", "b");
  const std::string paragraph =
      R"({"context": "Zo\u00eb \ud83d\ude00 met  Ana", "qas": [)"
      R"({"id": "a", "question": "Who?", "answers": [{"text": "Ana", "answer_start": 11}]},)"
      R"({"id": "b", "question": "Who?", "answers": [{"text": "Zoë", "answer_start": 0}]}]})";
  const std::string article = R"({"title": "T", "paragraphs": [)" + paragraph + "]}";
  const std::vector<std::pair<std::string, std::string>> layouts{
      {a + "\n" + b, "line 2"},
      {"\xEF\xBB\xBF\r\n" + a + "\r\n \r\n" + b + "\r\n\r\n", "line 4"},
      {a + "\r" + b + "\r", "line 2"},
      {"[" + a + ",\n" + b + "]\n", "[1]"},
      {"{\"data\": [\n" + a + ",\n" + b + "\n]}", "data[1]"},
      {R"({"version": "1.1", "data": [)" + article + "]}\n", "data[0].paragraphs[0].qas[1]"},
      {article + "\n", "line 1, paragraphs[0].qas[1]"},
      {"[" + paragraph + "]", "[0].qas[1]"}};
  for (const auto& [contents, place] : layouts) {
    SCOPED_TRACE(contents);
    const std::vector<QaRow> rows = read(contents);
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(rows[0].id, "a");
    EXPECT_EQ(rows[0].question, "Who?");
    EXPECT_EQ(*rows[0].context, "Zoë 😀 met  Ana");
    EXPECT_EQ(rows[0].context, rows[1].context);
    EXPECT_THAT(rows[0].answers, ElementsAre(Answer{"Ana", 11}));
    EXPECT_THAT(rows[1].answers, ElementsAre(Answer{"Zoë", 0}));
    EXPECT_THAT(rows[1].place, EndsWith("qa.json, " + place));
  }
}

TEST_F(QaRows, TakesAnswersAsOtherProgramsWriteThem) {
  for (const char* answers :
       {R"({"text": "😀", "answer_start": 4})", R"({"text": ["😀"], "answer_start": [4.0]})",
        R"([{"text": "😀", "answer_start": "4"}])"}) {
    EXPECT_THAT(read(row_with("\"answers\": "s + answers))[0].answers,
                ElementsAre(Answer{"😀", 4}));
  }
}

TEST_F(QaRows, ATableHoldsAnswersAsJsonAsPythonPrintsThemOrInTwoColumns) {
  for (
      const char* rest :
      {R"(Answers|"{""text"": [""😀 it's""], ""answer_start"": [2]}")",
       R"(answers|"{'text': [""😀 it's""], 'answer_start': [2]}")",
       R"(answers|"{'text': array(['\U0001f600\x20it\'s'], dtype=object), 'answer_start': array([2], dtype=int32)}")",
       "Answer Text,Answer Start,is_impossible|😀 it's,2.0,FALSE"}) {
    const std::string_view both = rest;
    const std::string table =
        fmt::format("ID,Question,Context,{}\n,Who?,a 😀 it's,{}\n", both.substr(0, both.find('|')),
                    both.substr(both.find('|') + 1));
    const QaRow row = read_qa_rows(folder.write("qa.csv", table)).at(0);
    EXPECT_EQ(row.id, "row-1");
    EXPECT_THAT(row.answers, ElementsAre(Answer{"😀 it's", 2})) << rest;
  }
  const fs::path file = folder.write("qa.csv", "question,context,answer\nWho?,Ana,Ana");
  EXPECT_THAT(input_error_of([&] { read_qa_rows(file); }), HasSubstr("\"answer_start\""));
}

TEST_F(QaRows, TellsAnUnanswerableQuestionFromAnUnlabelledOne) {
  for (const auto& [fields, labelled] :
       {std::pair{R"("answers": [])", true},
        {R"("answers": {"text": [], "answer_start": []})", true},
        {R"("answers": {"text": [""], "answer_start": [-1]})", true},
        {R"("is_impossible": true)", true},
        {R"("answers": null)", false},
        {R"("title": "T")", false}}) {
    const QaRow row = read(row_with(fields))[0];
    EXPECT_TRUE(row.answers.empty()) << fields;
    EXPECT_EQ(row.labelled, labelled) << fields;
  }
}

TEST_F(QaRows, IdsMayBeNumbersOrMissingButNotRepeated) {
  std::string lines;
  for (const char* id : {"7", "8.0", "null", "9007199254740993"}) {
    lines += row_with("\"id\": "s + id) + "\n";
  }
  std::vector<std::string> ids;
  for (const QaRow& row : read(lines)) ids.push_back(row.id);
  EXPECT_THAT(ids, ElementsAre("7", "8", "row-3", "9007199254740993"));
  const std::string error = error_for(lines + row_with(R"("id": "8")"));
  EXPECT_THAT(error, HasSubstr("line 5 (id 8): the id is already used at"));
  EXPECT_THAT(error, EndsWith("line 2"));
}

TEST_F(QaRows, AWrongStartIsReportedWithTheRightOneAndItsLikelyCause) {
  EXPECT_THAT(error_for(row_at(3)),
              EndsWith("qa.json, line 1 (id q7): answer_start is 3, but \"Ana\" begins at 11"));
  EXPECT_THAT(error_for(row_at(15)), HasSubstr("begins at 11; it seems to count bytes"));
  EXPECT_THAT(error_for(row_at(12)), HasSubstr("begins at 11; it seems to count UTF-16 units"));
  EXPECT_THAT(error_for(row_at(-1, "Zoë")), EndsWith("is -1, but \"Zoë\" begins at 0"));
  EXPECT_THAT(error_for(row_at(99)), EndsWith("is 99, but \"Ana\" begins at 11"));
  EXPECT_THAT(error_for(row_at(11, "ana")),
              EndsWith("\"ana\" is not in the context, which has \"Ana\" at 11"));
}

TEST_F(QaRows, AStartIsAcceptedExactlyWhenTheCodePointsThereMatch) {
  constexpr std::array letters{"a", "é", "京", "😀"};
  for (int trial = 0; trial < 200; ++trial) {
    const RandomKey key(trial);
    const auto letter = [&](uint32_t at) { return std::string(letters[key.bits(at) % 4]); };
    std::string context;
    for (uint32_t at = 0; at < 8; ++at) context += letter(at);
    const uint32_t start = key.bits(100) % 10;
    const std::string error = error_for(fmt::format(
        R"({{"context": "{}", "question": "?", "answers": {{"text": "{}", "answer_start": {}}}}})",
        context, letter(101), start));
    ASSERT_EQ(error == "(no error)", start < 8 && letter(start) == letter(101)) << error;
  }
}

TEST_F(QaRows, NamesTheFaultInARow) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"({"passage": "P", "query": "Q"})", R"(no "context" field; found "passage", "query")"},
      {R"({"context": "C", "question": 5})", R"("question" should be a string, but is 5)"},
      {R"({"context": NaN, "question": "Q"})", R"("context" is null)"},
      {R"({"context": "C", "question": " "})", R"("question" is empty)"},
      {row_with(R"("id": [1])"), R"("id" should be a string or a number, but is a list)"},
      {row_with(R"("answers": "Ana")"), "but is a string"},
      {row_with(R"("answers": ["Ana"])"), "answers[0]: expected an object"},
      {row_with(R"("answers": {"text": ["Ana"]})"), R"(no "answer_start" field; found "text")"},
      {row_with(R"("answers": {"text": ["Ana"], "answer_start": []})"), "has 1 item, but"},
      {row_with(R"("answers": {"text": "Ana", "answer_start": 1.5})"), "a whole number"},
      {row_at(9, " "), "the answer at 9 has no text"},
      {row_with(R"("is_impossible": true, "answers": {"text": "Ana", "answer_start": 11})"),
       "is_impossible is true, but there is an answer"},
      {"[1]", "expected an object with named fields, but found a list"},
      {R"({"context": "cut sho)", "not valid JSON"},
      {R"({"context": "\ud83d"})", "surrogate"},
      {"{\"context\": \"caf\xE9\"}", "column 17: byte 0xE9 is not valid UTF-8"},
      {"\0\0\0"s, "binary or damaged"}};
  for (const auto& [line, message] : faults) {
    const std::string error = error_for(row_at(11, "Ana", "first") + "\n" + line);
    EXPECT_THAT(error, HasSubstr("qa.json, line 2"));
    EXPECT_THAT(error, HasSubstr(message));
  }
}

TEST_F(QaRows, SaysWhatAFileIsWhenItHoldsNoRows) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "the file is empty"},
      {" \r\n", "the file is empty"},
      {R"({"data": []})", "holds no questions"},
      {"id,question,context\n1,Q,C\n", "CSV"},
      {R"({"question":{"12":"Who?"},"context":{"12":"C"}})", "as pandas writes them"},
      {"{\n  \"0\": {\n    \"question\": \"Who?\"}}", "as pandas writes them"},
      {"<html>", "a web page"},
      {"```json\n{}", "a Markdown fence"},
      {"# exported, by hand\n{}", "a comment"},
      {"\x1F\x8B\x08", "gzip"},
      {"PAR1\x15\x04", "Parquet"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"}};
  for (const auto& [contents, message] : files)
    EXPECT_THAT(error_for(contents), HasSubstr(message));
  EXPECT_THAT(input_error_of([&] { read_qa_rows(folder / "none"); }), HasSubstr("No such file"));
  EXPECT_THAT(input_error_of([&] { read_qa_rows(folder.path()); }), HasSubstr("Is a directory"));
}

}  // namespace
}  // namespace lockstep::testing
