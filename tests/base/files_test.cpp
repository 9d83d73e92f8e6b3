#include "lockstep/base/files.hpp"

#include <gmock/gmock.h>

#include <future>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

auto entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST(Files, WritingReplacesTheContentsAndLeavesNothingElse) {
  const ScratchFolder folder;
  write_file(folder / "a", std::string(200'000, 'x'));
  EXPECT_EQ(read_file(folder / "a").size(), 200'000);
  write_file(folder / "a", "short");
  EXPECT_EQ(read_file(folder / "a"), "short");
  EXPECT_EQ(entries_in(folder.path()), 1);
}

TEST(Files, AFailedWriteIsARunErrorAndLeavesNoTemporaryFile) {
  const ScratchFolder folder;
  const fs::path file = folder.write("taken/inside", "");
  EXPECT_THROW(write_file(folder / "taken", "x"), RunError);
  EXPECT_THROW(make_folders(file / "below"), RunError);
  EXPECT_EQ(entries_in(folder.path()), 1);
}

// Processes on different hosts, or in containers, can have one process id, as these threads do.
TEST(Files, WritersOfOneFileDoNotDisturbEachOther) {
  const ScratchFolder folder;
  const auto write = [&](char letter) {
    for (int i = 0; i < 30; ++i) write_file(folder / "a", std::string(10, letter));
  };
  auto other = std::async(std::launch::async, write, 'x');
  EXPECT_NO_THROW(write('y'));
  EXPECT_NO_THROW(other.get());
}

TEST(Files, UpdateKeepsAndCreateEmpties) {
  const ScratchFolder folder;
  const fs::path path = folder.write("a", "abcdef");
  File file = File::update(path);
  file.write_at(2, "XY", 2);
  file.reserve(8);
  file.sync_and_close();
  EXPECT_EQ(read_file(path), std::string("abXYef\0\0", 8));
  EXPECT_EQ(File::create(path).size(), 0);
}

TEST(Files, AFailedReadNamesTheFileAndTheCause) {
  const ScratchFolder folder;
  EXPECT_THAT(input_error_of([&] { read_file(folder / "none"); }),
              HasSubstr("none: cannot read: No such file"));
  std::string bytes(4, ' ');
  EXPECT_THAT(
      input_error_of([&] { File::open(folder.write("a", "abc")).read_at(1, bytes.data(), 4); }),
      HasSubstr("a: the file is truncated: it ends at byte 3, and 5 are needed"));
}

TEST(JsonFiles, KeepTheOrderOfKeys) {
  const ScratchFolder folder;
  write_json(folder / "a.json", read_json_object(folder.write("b.json", R"({"z":1,"a":"é"})")));
  EXPECT_EQ(read_file(folder / "a.json"), "{\n  \"z\": 1,\n  \"a\": \"é\"\n}\n");
}

TEST(JsonFiles, TakeWhatPythonAndEditorsWrite) {
  EXPECT_EQ(parse_json("\xEF\xBB\xBF[NaN, -Infinity, \"\\\" NaN\"] // note", "a").dump(),
            R"([null,null,"\" NaN"])");
}

TEST(JsonFiles, AnErrorGivesLineAndColumnButNotTheText) {
  const auto error = [](std::string_view text) {
    return input_error_of([&] { parse_json(text, "a.json", 10); });
  };
  EXPECT_THAT(error("{\n  \"token\": \"hf_secret\n}"),
              AllOf(StartsWith("a.json, line 11, column 22: "), Not(HasSubstr("secret"))));
  EXPECT_THAT(error(""), StartsWith("a.json, line 10, column 1: "));
  EXPECT_THAT(error("[NaN, Infinity, ?]"), StartsWith("a.json, line 10, column 17: "));
  EXPECT_THAT(error("1e999"), HasSubstr("not valid JSON"));
}

TEST(JsonFiles, RefuseNestingThatWouldOverflowTheStack) {
  const auto nested = [](size_t depth) {
    return R"({"a": )" + std::string(depth, '[') + std::string(depth, ']') + R"(, "b": 1})";
  };
  EXPECT_EQ(parse_json(nested(50), "a")["b"], 1);
  EXPECT_THAT(input_error_of([&] { parse_json(nested(200'000), "a"); }), HasSubstr("nested"));
}

TEST(JsonFiles, AListIsNotAnObject) {
  const ScratchFolder folder;
  EXPECT_THAT(input_error_of([&] { read_json_object(folder.write("a.json", "[]")); }),
              HasSubstr("expected a JSON object, but found array"));
}

}  // namespace
}  // namespace lockstep::testing
