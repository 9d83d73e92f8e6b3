#include "lockstep/base/text_input.hpp"

#include <gmock/gmock.h>

#include "lockstep/base/json.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/remarks.hpp"
#include "support/encodings.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The text, when the bytes arrive `piece` at a time.
std::string decoded(std::string_view bytes, size_t piece = SIZE_MAX, const char* name = "a") {
  const auto source = [&](std::span<char> into) {
    const size_t count = bytes.copy(into.data(), std::min(piece, into.size()));
    bytes.remove_prefix(count);
    return count;
  };
  return TextInput(ByteInput(name, source)).take_rest();
}

// A file that never ends: `start`, and then `repeated` again and again.
ByteInput endless(std::string start, const std::string& repeated) {
  return {"endless", [left = std::move(start), repeated](std::span<char> into) mutable {
            if (left.empty()) left = repeated;
            const size_t count = left.copy(into.data(), into.size());
            left.erase(0, count);
            return count;
          }};
}

TEST(TextInputs, EveryEncodingAndLineEndGivesTheSameTextHoweverTheBytesArrive) {
  const std::string saved = "Zoë’s 5 €\r\n« été\u00A0» „groß“\r\rend\n";
  std::vector<std::string> files{saved, "\uFEFF" + saved, encoded(saved, "WINDOWS-1252")};
  for (const char* encoding : {"UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}) {
    files.push_back(encoded(saved, encoding));
    files.push_back(encoded("\uFEFF" + saved, encoding));
  }
  for (const std::string& file : files) {
    const std::string joined = gzipped(file.substr(0, 3)) + gzipped(file.substr(3)) + "\0\0"s;
    for (const std::string& bytes : {file, gzipped(file), joined}) {
      for (const size_t piece : {1, 2, 3, 5, 1000}) {
        EXPECT_EQ(decoded(bytes, piece), "Zoë’s 5 €\n« été\u00A0» „groß“\n\nend\n") << file;
      }
    }
  }
  EXPECT_EQ(decoded(encoded("\uFEFF😀京", "UTF-16LE"), 1), "😀京");
  EXPECT_EQ(decoded(gzipped("")), "");
}

TEST(TextInputs, AGuessAtWindows1252IsToldOnce) {
  take_remarks();
  for (int time = 0; time < 2; ++time) EXPECT_EQ(decoded("a\ncaf\xE9", 9, "menu"), "a\ncafé");
  EXPECT_THAT(take_remarks(), ElementsAre("note: menu is not UTF-8, and is read as Windows-1252: "
                                          "byte 0xE9 at line 2, column 4 is \"é\""));
}

TEST(TextInputs, AFileThatCouldBeMisreadIsRefusedWithTheCause) {
  const std::string packed = gzipped(std::string(100, 'a'));
  const std::vector<std::pair<std::string, std::string>> files{
      {"é\r\ncaf\xE9 noir",
       "a, line 2, column 4: byte 0xE9 is not valid UTF-8, though the text be"},
      {"\uFEFFcaf\xE9", "line 1, column 4: byte 0xE9 is not valid UTF-8"},
      {"caf\xE9\nvoilà",
       "line 1, column 4: byte 0xE9 is not valid UTF-8, though the text at line 2"},
      {"\xE9\n北京", "the file mixes encodings"},
      {"é caf\xC3", "byte 0xC3 is not valid UTF-8"},
      {"a \xEF\xF0\xE8\xE2\xE5\xF2", "does not look like Windows-1252"},            // Windows-1251.
      {"a \x82\xA0\x81\x42", "byte 0x81 at line 1, column 8 is not Windows-1252"},  // Shift JIS.
      {"text\n\0"s, "line 2, column 1: byte 0x00 is not text"},
      {"\xFF\xFEx\0y"s, "begins as UTF-16LE, but ends in the middle of a character"},
      {"\xFF\xFEx\0\0\xDCy\0"s, "line 1, column 2: the file begins as UTF-16LE, but this is not"},
      {packed.substr(0, packed.size() - 1), "the gzip file is truncated"},
      {packed + "more rows", "the gzip file is damaged"},
      {gzipped(packed), "compressed with gzip"},
      {gzipped(std::string(257, 'a') + "ustar\0"s), "a tar archive"}};
  for (const auto& file : files) {
    EXPECT_THAT(input_error_of([&] { decoded(file.first); }), HasSubstr(file.second));
  }
}

TEST(TextInputs, LinesKeepTheirFeedAndMayBeLongerThanAPiece) {
  const std::string bytes = "a\r\n\n" + std::string(200'000, 'b') + "\rc";
  TextInput input(ByteInput::of_memory("a", bytes));
  EXPECT_EQ(input.take_line(), "a\n");
  EXPECT_EQ(input.take_line(), "\n");
  EXPECT_EQ(input.take_line().size(), 200'001);
  EXPECT_EQ(input.line(), 4);
  EXPECT_EQ(input.take_line(), "c");
  EXPECT_EQ(input.take_line(), "");
}

TEST(TextInputs, WhatNeverEndsIsRefusedAtALimit) {
  const std::string letters(1 << 16, 'a');
  const TextRules unchecked{.keep_carriage_returns = true, .allow_any_bytes = true};
  EXPECT_THAT(input_error_of([&] { TextInput(endless("", letters), unchecked).take_line(); }),
              HasSubstr("line 1: the line is longer than the limit of 256 MiB"));
  EXPECT_THAT(input_error_of([&] { TextInput(endless("", letters)).take_rest(1 << 20); }),
              HasSubstr("larger than 1 MiB"));
  ByteInput bomb = endless("", gzipped(std::string(4 << 20, 'a')));
  EXPECT_THAT(input_error_of([&] {
                for (std::string bytes; bomb.append_to(bytes);) bytes.clear();
              }),
              HasSubstr("it unpacks to more than 500 times its size"));
}

TEST(JsonText, CommentsAndTrailingCommasAreReadAndLeftOutOfCopies) {
  const ScratchFolder folder;
  const std::string text = "{\"é\": [1, /* ] */], // \"\r\n\"b\": \"//,]\",}";
  const fs::path file = folder.write("a.json", encoded("\uFEFF" + text, "UTF-16LE"));
  EXPECT_EQ(read_json(file).dump(), R"({"é":[1],"b":"//,]"})");
  EXPECT_EQ(read_model_file(file), "{\"é\": [1         ],     \r\n\"b\": \"//,]\" }");
  for (const char* broken : {"[,]", "[1,,]", "{\"a\":,}", "[1] /*"}) {
    EXPECT_THAT(input_error_of([&] { parse_json(broken, "a"); }), HasSubstr("not valid JSON"));
  }
}

TEST(JsonText, TheLastOfTwoMembersWinsInAnObjectOfAnySize) {
  for (const int members : {3, 50'000}) {
    std::string text = "{";
    for (int i = 0; i < members; ++i) text += "\"" + std::to_string(i) + "\": 0,";
    const Json object = parse_json(text + "\"0\": [7]}", "a");
    EXPECT_EQ(object.size(), members);
    EXPECT_EQ(object.front().dump(), "[7]");
  }
}

}  // namespace
}  // namespace lockstep::testing
