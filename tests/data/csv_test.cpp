#include "lockstep/data/csv.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "lockstep/base/json.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/base/remarks.hpp"
#include "lockstep/data/text_records.hpp"
#include "support/encodings.hpp"
#include "support/files.hpp"
#include "support/memory.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class Csv : public ::testing::Test {
 protected:
  Json rows_of(const std::string& contents, const std::string& name = "a.csv") {
    Json rows = Json::array();
    places.clear();
    for_each_row(folder.write(name, contents), [&](const Record& row) {
      rows.push_back(row.json());
      places.push_back(row.place());
    });
    return rows;
  }
  std::string error_of(const std::string& contents) {
    return input_error_of([&] { rows_of(contents); });
  }

  ScratchFolder folder;
  std::vector<std::string> places;
};

TEST_F(Csv, QuotedCellsHoldSeparatorsQuotesAndLineBreaks) {
  EXPECT_EQ(rows_of("a,b\n\"x,\"\"y\"\"\nz\",\n\n 5\" ,007"),
            Json::parse(R"([{"a": "x,\"y\"\nz", "b": ""}, {"a": " 5\" ", "b": "007"}])"));
  EXPECT_THAT(places, ElementsAre(EndsWith("a.csv, line 2"), EndsWith("a.csv, line 5")));
}

TEST_F(Csv, TheWaysThatSpreadsheetsSaveATableGiveTheSameRows) {
  const Json expected = Json::parse(R"([{"a": "1", "b": "x\ny"}])");
  for (const char* contents :
       {"\xEF\xBB\xBF\"a\",\"b\"\r\n1,\"x\r\ny\"\r\n", "a;b\r1;\"x\ry\"", "a\tb\n1\t\"x\ny\"",
        "sep=|\na|b\n1|\"x\ny\"", "\n,,\na, b,\n1,\"x\ny\",\n,,\n"}) {
    EXPECT_EQ(rows_of(contents), expected) << contents;
  }
  EXPECT_EQ(rows_of("a,b\n1,2", "a.tsv"), Json::parse(R"([{"a,b": "1,2"}])"));
  EXPECT_EQ(rows_of(",a\n0,x"), Json::parse(R"([{"column 1": "0", "a": "x"}])"));
  EXPECT_EQ(rows_of(expected.dump(), "a.json"), expected);
}

TEST_F(Csv, AnEncodingACompressionOrAnotherNameChangesNoRow) {
  const Json expected = Json::parse(R"([{"a": "é, ’", "b": "2"}])");
  EXPECT_EQ(rows_of(encoded("\uFEFFa\tb\r\né, ’\t2\r\n", "UTF-16LE"), "a.txt"), expected);
  EXPECT_EQ(rows_of(gzipped(encoded("a|b\né, ’|2", "WINDOWS-1252")), "A.CSV.gz"), expected);
  EXPECT_EQ(rows_of(expected.dump()), expected);
  EXPECT_EQ(rows_of("a;b (x, y)\n1;2").dump(), R"j([{"a":"1","b (x, y)":"2"}])j");
}

TEST_F(Csv, ATitleAboveTheHeaderIsSkippedWithANote) {
  const Json expected = Json::parse(R"([{"a": "1", "b": "2", "c": "3"}])");
  int files = 0;  // A process makes each remark once.
  for (const char* contents :
       {"My rows\na,b,c\n1,2,3", "My rows,,\n,,\na,b,c\n1,2,3", "Rows, 2024\na;b;c\n1;2;3",
        "Survey\nSource:,us\n\na,b,c\n1,2,3", "# one, two\na,b,c\n1,2,3"}) {
    take_remarks();
    EXPECT_EQ(rows_of(contents, fmt::format("{}.csv", ++files)), expected) << contents;
    EXPECT_THAT(take_remarks(), ElementsAre(HasSubstr("is taken as the header"))) << contents;
  }
  EXPECT_EQ(rows_of("My rows\n\nText\nhello").dump(), R"([{"Text":"hello"}])");
}

TEST_F(Csv, RowsAreNotTakenForATitle) {
  EXPECT_EQ(rows_of("text\na; b\nc; d").size(), 2);
  EXPECT_EQ(rows_of("Source;Target\nhello, you;hi\nbye, now;ciao").size(), 2);
  EXPECT_THAT(error_of("text\nhello, you\nbye, now"), HasSubstr("line 2: the row has 2 cells"));
  EXPECT_THAT(error_of("a,b\nx,y,z\nu,v,w"), HasSubstr("line 2: the row has 3 cells"));
  EXPECT_THAT(error_of("a,b\nx,y\nx,y,z\np;q,r\ns;t,u"), HasSubstr("line 3: the row has 3 cells"));
}

TEST_F(Csv, WhatMayBeMisreadGetsAWarning) {
  for (const auto& [contents, warning] :
       {std::pair{"Go to the bank.,F a\nstay,G a", "line 1 looks like a row"},
        {"a,b\n1,2\n\uFEFFa,b\n3,4", "line 3 repeats the header"},
        {"a, b\n1, 2", "a space follows each separator"}}) {
    take_remarks();
    rows_of(contents);
    EXPECT_THAT(take_remarks(), ElementsAre(HasSubstr(warning)));
  }
}

TEST_F(Csv, AColumnIsFoundHoweverItsNameIsTyped) {
  int rows = 0;
  for_each_record(folder.write("a.csv", " File Name ,ID,Id\nx,1,2"), [&](const Record& row) {
    ++rows;
    EXPECT_EQ(row.text("file_name"), "x");
    EXPECT_EQ(row.text("Id"), "2");
    EXPECT_THAT(input_error_of([&] { row.find("id"); }), HasSubstr("could both be \"id\""));
  });
  EXPECT_EQ(rows, 1);
}

TEST_F(Csv, AnyCellsSurviveBeingWrittenAndRead) {
  const RandomKey key(3);
  uint32_t draws = 0;
  std::string contents = "a,b\n";
  Json expected = Json::array();
  for (int row = 0; row < 300; ++row) {
    expected.push_back(Json::object());
    for (const std::string name : {"a", "b"}) {
      std::string cell = name == "a" ? "x" : "";
      contents += "\"" + cell;
      for (uint32_t left = key.bits(draws++) % 6; left > 0; --left) {
        cell += "\",;\t\n y"[key.bits(draws++) % 7];
        contents.append(cell.back() == '"' ? 2 : 1, cell.back());
      }
      contents += name == "a" ? "\"," : "\"\n";
      expected.back()[name] = cell;
    }
  }
  EXPECT_EQ(rows_of(contents), expected);
}

TEST_F(Csv, ABrokenTableIsRefusedWithTheLine) {
  EXPECT_THAT(error_of("a,b\n1,2\n1,2,3"),
              HasSubstr("line 3: the row has 3 cells, but the header"));
  EXPECT_THAT(error_of("a,b\n1"), HasSubstr("line 2: the row has 1 cell, but the header"));
  EXPECT_THAT(error_of("a,b\n1,\"2\n3,4"),
              HasSubstr("line 2: a cell opens with a quote that is never"));
  EXPECT_THAT(error_of("a,b\n\"1\" 2,3"),
              HasSubstr("line 2: a cell goes on after its closing quote"));
  EXPECT_THAT(error_of("a,a\n1,2"), HasSubstr("line 1: the header names the column \"a\" twice"));
  EXPECT_THAT(error_of("\n\n"), HasSubstr("the file is empty"));
  EXPECT_THAT(error_of(std::string(100'000, ',')), HasSubstr("the limit of 100,000 cells"));
}

using JsonRows = Csv;

TEST_F(JsonRows, CommentsAndTrailingCommasChangeNoRow) {
  const Json expected = Json::parse(R"([{"a": "]}\"\\"}, {"data": [1]}])");
  const std::string a = expected[0].dump();
  const std::string b = expected[1].dump();
  for (const std::string& contents :
       {"// rows\n[" + a + ", /* ] */ " + b + ",]", a + ",\n// }\n" + b + ", \n", a + b,
        expected[0].dump(2) + "\n" + expected[1].dump(2), a + "\n\uFEFF" + b}) {
    EXPECT_EQ(rows_of(contents, "a.json"), expected) << contents;
  }
  EXPECT_EQ(rows_of(b + "\n" + b, "a.json"), Json::array({expected[1], expected[1]}));
}

TEST_F(JsonRows, AFaultInAListHasItsLineAndColumn) {
  for (const auto& [text, message] :
       {std::pair{R"([{"a": 1}, {"a": ?}])", "line 1, column 18: not valid JSON"},
        {"[{},\n {} {}]", "line 2, column 5: not valid JSON: expected ',' or ']'"},
        {"[{},", "is it truncated?"},
        {"[{}]\n[{}]", "line 2, column 1: not valid JSON: the list of rows has ended"},
        {"[{},,{}]", "line 1, column 5: not valid JSON"}}) {
    const std::string contents = text;
    EXPECT_THAT(input_error_of([&] { rows_of(contents, "a.json"); }), HasSubstr(message));
  }
}

// How many records there are in `start`, `row` so many times, and `end`. No file holds them.
int64_t count_records(const char* name, const std::string& start, const std::string& row,
                      int64_t times, const std::string& end) {
  std::string left = start;
  const auto source = [&](std::span<char> into) {
    while (left.empty() && times >= 0) left = times-- > 0 ? row : end;
    const size_t count = left.copy(into.data(), into.size());
    left.erase(0, count);
    return count;
  };
  TextInput input{ByteInput(name, source)};
  int64_t count = 0;
  for_each_text_record(input, [&](const Record& /*record*/) { ++count; });
  return count;
}

// The sanitizer keeps 16 MiB of what is freed.
TEST(StreamedRows, MemoryDoesNotGrowWithTheFile) {
  const std::string text(50'000, 'x');
  const std::string padded = R"({"a": 1})" + std::string(50'000, ' ');
  const auto read_60_megabytes_of_each = [&] {
    EXPECT_EQ(count_records("a.csv", "a,b\n", text + ",1\n", 1200, ""), 1200);
    EXPECT_EQ(count_records("a.json", "", padded + "\n", 1200, ""), 1200);
    EXPECT_EQ(count_records("a.json", R"({"v": {"data": []}, "data": [)", padded + ",", 1200,
                            R"({}], "version": "1.1"})"),
              1201);
  };
  EXPECT_LT(extra_memory_of(read_60_megabytes_of_each), 48 << 20);
}

TEST(StreamedRows, WhatFollowsALongListIsChecked) {
  const std::string padding = std::string(50'000, ' ') + "{},";
  for (const auto& [text, message] : {std::pair{R"(], "a": ?})", "line 1, column 5000319"},
                                      {R"(], "data": []})", "it has \"data\" twice"},
                                      {"]}\n{}", "the file goes on"},
                                      {"]", "not valid JSON"}}) {
    const std::string end = text;
    EXPECT_THAT(
        input_error_of([&] { count_records("a.json", R"({"data": [)", padding, 100, end); }),
        HasSubstr(message));
  }
}

TEST(StreamedRows, ARowThatNeverEndsIsRefusedAtTheLimit) {
  const std::string text(1 << 16, 'x');
  EXPECT_THAT(input_error_of([&] { count_records("a.csv", "a\n1\n\"", text, INT64_MAX, ""); }),
              HasSubstr("line 3: the row is larger than the limit of 64 MiB"));
  EXPECT_THAT(input_error_of([&] { count_records("a.json", "[\"", text, INT64_MAX, ""); }),
              HasSubstr("line 1: the row is larger than the limit of 64 MiB"));
  EXPECT_THAT(input_error_of([&] { count_records("a.json", "", "[", INT64_MAX, ""); }),
              HasSubstr("nested more than 500 deep"));
}

}  // namespace
}  // namespace lockstep::testing
