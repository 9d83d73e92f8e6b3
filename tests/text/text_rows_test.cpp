#include "lockstep/text/text_rows.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "lockstep/base/files.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<TextRow> rows_of(const std::string& name, const std::string& contents,
                             TextFormat format = TextFormat::automatic, Log log = Log()) {
  std::istringstream input(contents);
  std::vector<TextRow> rows;
  read_text_rows(input, name, format, log, [&](const TextRow& row) { rows.push_back(row); });
  return rows;
}

std::string error_of(const std::string& name, const std::string& contents) {
  return testing::input_error_of([&] { rows_of(name, contents); });
}

TEST(TextRows, EveryPlainLineIsARowHoweverItEnds) {
  for (const char* contents : {"\n a\n\nb\n", "\xEF\xBB\xBF\r\n a\r\n\r\nb", "\r a\r\rb\r"}) {
    EXPECT_THAT(rows_of("input", contents),
                ElementsAre(TextRow{""}, TextRow{" a"}, TextRow{""}, TextRow{"b"}));
  }
}

TEST(TextRows, JsonLinesAreKnownByTheirFirstObject) {
  EXPECT_THAT(rows_of("input",
                      "\n{\"text_pair\": \"b\", \"text\": \"a\"}\n\n"
                      "{\"text\": \"c\", \"text_pair\": null}\n"),
              ElementsAre(TextRow{"a", "b"}, TextRow{"c"}));
}

TEST(TextRows, TheNameOrTheCallerMayDeclareJsonToBePlainText) {
  const std::string line = R"({"text": "a"})";
  EXPECT_THAT(rows_of("a.txt", line), ElementsAre(TextRow{line}));
  EXPECT_THAT(rows_of("a.jsonl", line, TextFormat::lines), ElementsAre(TextRow{line}));
}

TEST(TextRows, AnUnusedKeyIsNamedOnce) {
  const testing::ScratchFolder folder;
  std::FILE* out = std::fopen((folder / "log").c_str(), "w");
  const std::string line = "{\"text\": \"a\", \"pair\": \"b\"}\n";
  rows_of("a.jsonl", line + line, TextFormat::automatic, Log(out));
  std::fclose(out);
  const std::string logged = read_file(folder / "log");
  EXPECT_THAT(logged, HasSubstr("a.jsonl, line 1: \"pair\" is not used"));
  EXPECT_EQ(std::ranges::count(logged, '\n'), 1);
}

TEST(TextRows, ABadRowIsReportedWithItsLine) {
  const std::string good = "{\"text\": \"a\"}\n";
  EXPECT_THAT(error_of("a.jsonl", good + "{\"text\": 3}"),
              HasSubstr("a.jsonl, line 2: \"text\" must be a string"));
  EXPECT_THAT(error_of("a.jsonl", good + "{\"question\": \"a\"}"),
              HasSubstr("line 2: expected an object with the key \"text\""));
  EXPECT_THAT(error_of("a.jsonl", good + "{\"text\": "), HasSubstr("a.jsonl, line 2, column"));
  EXPECT_THAT(error_of("a.txt", "é\ncaf\xE9\n"), HasSubstr("line 2, column 4: byte 0xE9 is not"));
}

TEST(TextRows, MayBeInAnotherEncoding) {
  EXPECT_THAT(rows_of("a.txt", "caf\xE9\n"), ElementsAre(TextRow{"café"}));
  EXPECT_THAT(rows_of("a.txt", std::string("\xFF\xFEx\0", 4)), ElementsAre(TextRow{"x"}));
}

}  // namespace
}  // namespace lockstep
