// Parquet and Arrow files, and data sets by name. The fixtures, and what pyarrow and datasets read
// in them, come from make_dataset_fixtures.py.
#include <gmock/gmock.h>

#include <cstdlib>
#include <future>

#include "fake_hub.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/remarks.hpp"
#include "lockstep/data/data_files.hpp"
#include "lockstep/data/image_pack.hpp"
#include "lockstep/data/named_dataset.hpp"
#include "lockstep/data/records.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using Texts = std::vector<std::string>;

fs::path table_fixture(const std::string& name) {
  return source_path("tests/data/fixtures/datasets") / name;
}

Texts rows_in(const fs::path& source) {
  Texts rows;
  for_each_record(source, [&](const Record& row) { rows.push_back(row.json().dump()); });
  return rows;
}

std::string fault_in(const fs::path& source) {
  return input_error_of([&] { rows_in(source); });
}

class Columnar : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string fault = fault_in(table_fixture("types.arrow"));
    if (fault.find("this build has none") != std::string::npos) GTEST_SKIP() << fault;
  }

  ScratchFolder folder;
  Log log;
};

TEST_F(Columnar, EveryTypeReadsAsInPyarrowWhateverTheFileIsNamed) {
  const Texts expected = rows_in(table_fixture("types.jsonl"));
  ASSERT_EQ(expected.size(), 5);
  for (const char* name : {"types.parquet", "types.feather", "types.arrow"}) {
    EXPECT_EQ(rows_in(folder.write("rows.csv", read_file(table_fixture(name)))), expected) << name;
  }
}

TEST_F(Columnar, AnswersAndMessagesComeOutAsTheyWereWrittenInJson) {
  EXPECT_EQ(rows_in(table_fixture("questions/plain_text/train-*")),
            rows_in(table_fixture("questions_train.jsonl")));
  for (const char* name : {"chats/train", "chats_as_json.parquet", "chats_by_field.parquet"}) {
    EXPECT_EQ(rows_in(table_fixture(name)), rows_in(table_fixture("chats.jsonl"))) << name;
  }
}

TEST_F(Columnar, ARowsPlaceIsItsOwnFilesAndAVisitorMayStopEarly) {
  int rows = 0;
  EXPECT_THAT(input_error_of([&] {
                for_each_record(table_fixture("questions/plain_text/train-*"),
                                [&](const Record& row) {
                                  if (++rows == 5) row.get("title");
                                });
              }),
              HasSubstr("train-00001-of-00002.parquet, row 2: no \"title\" field"));
}

TEST_F(Columnar, ASavedFolderGivesItsOwnShardsAndAFolderOfSplitsIsRefused) {
  fs::copy(table_fixture("chats/train"), folder.path());
  fs::copy(table_fixture("types.arrow"), folder / "cache-12ab.arrow");
  EXPECT_EQ(rows_in(folder.path()).size(), 4);
  fs::remove(folder / "data-00001-of-00002.arrow");
  EXPECT_THAT(fault_in(folder.path()), HasSubstr("needs data-00001-of-00002.arrow"));
  for (const char* name : {"chats", "questions/plain_text"}) {
    EXPECT_THAT(fault_in(table_fixture(name)), HasSubstr("give it as --dataset_name"));
  }
  const LocatedDataset saved = locate_dataset({table_fixture("chats")}, {"test"}, {}, log);
  EXPECT_THAT(saved.splits, ElementsAre("train", "test"));
  EXPECT_EQ(rows_in(saved.sources.at("test")).size(), 1);
}

TEST_F(Columnar, AFileThatIsCutAnywhereOrJoinedToAnotherIsRefused) {
  for (const std::string name : {"types.parquet", "types.feather", "types.arrow"}) {
    const std::string whole = read_file(table_fixture(name));
    for (size_t size = 8; size < whole.size(); size += 8 * 7) {
      ASSERT_THAT(fault_in(folder.write(name, whole.substr(0, size))),
                  HasSubstr(name + ": cannot read this"))
          << size;
    }
  }
  const std::string stream = read_file(table_fixture("types.arrow"));
  EXPECT_THAT(fault_in(folder.write("a", stream.substr(0, stream.size() - 8))),
              HasSubstr("cut short"));
  EXPECT_THAT(fault_in(folder.write("a", stream + stream)), HasSubstr("more follows the end"));
  EXPECT_THAT(fault_in(folder.write("a.parquet", "<html>")), HasSubstr("does not begin as one"));
  EXPECT_THAT(fault_in(folder.write("a.parquet", "version https://git-lfs.github.com/spec/v1\n")),
              HasSubstr("git lfs pull"));
}

TEST_F(Columnar, DamagedTextAndPagesAreFound) {
  std::string stream = read_file(table_fixture("types.arrow"));
  stream[stream.rfind("two\nlines")] = '\xFF';
  EXPECT_THAT(fault_in(folder.write("a", stream)),
              AllOf(HasSubstr("past row 3"), HasSubstr("UTF8")));
  std::string pages = read_file(table_fixture("types.parquet"));
  pages[pages.find("two\nlines")] = 'T';
  EXPECT_THAT(fault_in(folder.write("a", pages)), HasSubstr("checksum"));
}

TEST_F(Columnar, ImagesAreCopiedOnceAndKeepTheirClassesNames) {
  const fs::path file =
      folder.write("train.parquet", read_file(table_fixture("pictures/train.parquet")));
  const fs::path originals = source_path("tests/image_jobs/fixtures/images");
  const auto check = [&](const fs::path& cache) {
    Log silent;
    const ImagePack pack(file, {"image", "label"}, cache, silent);
    int images = 0;
    pack.list([&](PackedImage image, const std::string& name, const Record& row) {
      EXPECT_EQ(pack.read(image), read_file(originals / row.text("label") / name));
      ++images;
    });
    EXPECT_EQ(images, rows_in(file).size());
  };
  std::vector<std::future<void>> jobs(3);
  for (auto& job : jobs) job = std::async(std::launch::async, check, folder / "cache");
  for (auto& job : jobs) job.get();
  std::vector<fs::path> kept = files_of(folder / "cache/*.images");
  ASSERT_EQ(kept.size(), 1);
  const auto written = fs::last_write_time(kept[0]);
  check(folder / "cache");
  EXPECT_EQ(fs::last_write_time(kept[0]), written);
  fs::resize_file(kept[0], 1000);
  check(folder / "cache");
  check("");
  check(file / "not a folder");

  const Texts classes = declared_classes(file, "label");
  EXPECT_GT(classes.size(), 1);
  EXPECT_TRUE(std::is_sorted(classes.rbegin(), classes.rend()));
  EXPECT_THAT(declared_classes(file, "image"), IsEmpty());
}

TEST_F(Columnar, AnImagesPathMustStayInItsFilesFolder) {
  const fs::path file =
      folder.write("data/rows", read_file(table_fixture("linked_pictures.parquet")));
  folder.write("data/in/a.png", "inside");
  folder.write("out.png", "outside");
  EXPECT_THAT(input_error_of([&] { ImagePack(file, {"img", "kind"}, "", log); }),
              HasSubstr("row 2: the image has no bytes, and its path \"../out.png\""));
  EXPECT_THAT(input_error_of([&] { ImagePack(file, {"image", "kind"}, "", log); }),
              HasSubstr("found \"img\", \"kind\"; --image_column_name"));
}

class DatasetFolder : public ::testing::Test {
 protected:
  LocatedDataset locate(const Texts& files, const std::string& config = "") {
    for (const std::string& file : files) folder.write(file, "{}");
    return locate_dataset({folder.path(), config}, {"train", "test"}, {}, log);
  }
  std::string fault(const Texts& files, const std::string& config = "") {
    return input_error_of([&] { locate(files, config); });
  }

  ScratchFolder folder;
  Log log;
};

TEST_F(DatasetFolder, GivenAsOneSplitLosesNoFileInSilence) {
  folder.write("train-00000-of-00002.parquet", "");
  folder.write("._train.parquet", "");
  take_remarks();
  EXPECT_EQ(files_of(folder.path()).size(), 1);
  EXPECT_THAT(take_remarks(), ElementsAre(HasSubstr("lacks the shard train-00001-of-00002")));
  folder.write("extra.parquet", "");
  EXPECT_THAT(fault_in(folder.path()), HasSubstr("extra.parquet is not of one split with"));
}

TEST_F(DatasetFolder, SplitsHaveTheFilesThatDatasetsGivesThemInItsOrder) {
  int layouts = 0;
  for_each_record(table_fixture("layouts.jsonl"), [&](const Record& layout) {
    const ScratchFolder root;
    for (const std::string file : layout.get("files")) {
      root.write(file, file == "README.md" ? read_file(table_fixture("layouts.md")) : "{}");
    }
    const DatasetOptions dataset{root.path(), layout.text("config")};
    const Texts names = locate_dataset(dataset, {}, {}, log).splits;
    EXPECT_EQ(names.size(), layout.get("splits").size()) << layout.place();
    for (const auto& [split, source] : locate_dataset(dataset, names, {}, log).sources) {
      Texts files;
      for (const fs::path& file : files_of(source))
        files.push_back(file.lexically_relative(root.path()));
      EXPECT_EQ(Json(files), layout.get("splits").value(split, Json())) << layout.place();
    }
    ++layouts;
  });
  EXPECT_EQ(layouts, 11);
}

TEST_F(DatasetFolder, APatternOrAChoiceThatMatchesNothingIsRefused) {
  folder.write("a.jsonl", R"({"n": 1})");
  folder.write("b.jsonl", R"({"n": 2})");
  EXPECT_THAT(rows_in(folder / "{b,a}.jsonl"), ElementsAre(R"({"n":2})", R"({"n":1})"));
  EXPECT_THAT(fault_in(folder / "{a,c}.jsonl"), HasSubstr("c.jsonl: no such file"));
  EXPECT_THAT(fault_in(folder / "*.csv"), HasSubstr("*.csv: no such file, and none matches it"));
  EXPECT_THAT(rows_in(folder.write("*.jsonl", R"({"n": 3})")), ElementsAre(R"({"n":3})"));
}

TEST_F(DatasetFolder, WhatCannotBeReadIsRefusedWithTheWayOn) {
  EXPECT_THAT(fault({}), HasSubstr("it holds no Parquet, Arrow, JSON"));
  EXPECT_THAT(fault({"load.py"}), AllOf(HasSubstr("script"), HasSubstr("refs/convert/parquet")));
  EXPECT_THAT(fault({"train.zip"}), HasSubstr("archives"));
  EXPECT_THAT(fault({}, "en"), HasSubstr("has no config \"en\""));
  EXPECT_THAT(locate({"en/train/0000.parquet"}, "en").sources.at("train"),
              EndsWith("en/train/0000.parquet"));
}

TEST_F(DatasetFolder, ACardsFaultsAreNamed) {
  const auto with_card = [&](const std::string& configs, const std::string& config = "") {
    folder.write("README.md", "\r\n---\r\nconfigs:\r\n" + configs + "\r\n---\r\n# Title: [");
    return fault({"a.csv"}, config);
  };
  const std::string two = "- config_name: en\n- config_name: 2024";
  EXPECT_THAT(with_card(two), HasSubstr("choose one with --dataset_config_name: en, 2024"));
  EXPECT_THAT(with_card(two, "de"), HasSubstr("has no config \"de\"; it has en, 2024"));
  EXPECT_EQ(with_card(two, "2024"), "(no error)");
  EXPECT_THAT(with_card("- data_files: a.csv"), HasSubstr("README.md, line 4: a config needs"));
  EXPECT_THAT(with_card("- {config_name: a"), HasSubstr("its YAML cannot be read"));
  EXPECT_THAT(with_card("- {config_name: a, data_files: [a.csv, b.csv]}"),
              HasSubstr("needs b.csv"));
  EXPECT_THAT(with_card("- {config_name: a, data_files: ../*/a.csv}"),
              HasSubstr("no such data file"));
}

TEST_F(DatasetFolder, ASplitOfImagesIsAFolderOfItsOwn) {
  const LocatedDataset found = locate({"x/train/cat/1.jpg", "x/train/dog/1.jpg", "x/test/1.jpg"});
  EXPECT_TRUE(found.has_image_folders);
  EXPECT_EQ(found.sources.at("train"), folder / "x/train/");
  EXPECT_EQ(found.sources.at("test"), folder / "x/test/");
  EXPECT_THAT(fault({"y/train/cat/2.jpg"}), HasSubstr("share a folder with x/test/1.jpg"));
}

class DatasetHub : public ::testing::Test {
 protected:
  DatasetHub() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
          "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
      unsetenv(name);
    }
    setenv("no_proxy", "*", 1);
    setenv("HF_ENDPOINT", hub.endpoint().c_str(), 1);
    setenv("HF_HOME", home.path().c_str(), 1);
    for (const char* name : {"README.md", first_shard, second_shard, validation_shard}) {
      hub.files[name] = read_file(table_fixture("questions") / name);
    }
  }

  // The contents of the split's files.
  Texts fetch(const std::string& split = "train") {
    Texts contents;
    for (const fs::path& file :
         files_of(locate_dataset(dataset, {split}, options, log).sources.at(split))) {
      contents.push_back(read_file(file));
    }
    return contents;
  }
  Texts training_files() const { return {hub.files.at(first_shard), hub.files.at(second_shard)}; }

  // "EXIT_CODE: MESSAGE"
  std::string refusal(const std::string& split = "train") {
    try {
      fetch(split);
      return "(no error)";
    } catch (const Error& error) {
      return fmt::format("{}: {}", error.exit_code(), error.what());
    }
  }

  Texts asked() {
    Texts files;
    for (const FakeHub::Request& request : hub.take_requests()) files.push_back(request.file);
    return files;
  }

  static constexpr const char* first_shard = "plain_text/train-00000-of-00002.parquet";
  static constexpr const char* second_shard = "plain_text/train-00001-of-00002.parquet";
  static constexpr const char* validation_shard = "plain_text/validation-00000-of-00001.parquet";
  FakeHub hub;
  ScratchFolder home;
  fs::path cache = home / "hub/datasets--org--data";
  DatasetOptions dataset{"org/data"};
  HubOptions options{.retry_seconds = 0.001};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_file{std::fopen((home / "log").c_str(), "w"),
                                                           std::fclose};
  Log log{log_file.get()};
};

TEST_F(DatasetHub, FollowsEveryPageAndDownloadsOnlyTheWantedSplit) {
  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(asked(), AllOf(Contains("(page 2)"), Not(Contains(validation_shard))));
  EXPECT_EQ(read_file(cache / "refs/main"), hub.commit);
  EXPECT_THAT(fs::read_symlink(cache / "snapshots" / hub.commit / first_shard).string(),
              StartsWith("../../../blobs/"));
  const Json listing = read_json(cache / "trees" / (hub.commit + ".json"));
  EXPECT_EQ(listing["files"].size(), 4);
  EXPECT_EQ(listing["files"][first_shard]["lfs_size"], hub.files[first_shard].size());

  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(asked(), ElementsAre("(revision)"));
  EXPECT_THAT(fetch("validation"), ElementsAre(hub.files[validation_shard]));
  EXPECT_THAT(asked(), Not(Contains("(page 0)")));
}

TEST_F(DatasetHub, FollowsARenamedDataSetAndARevisionAndEscapesNames) {
  dataset = {.name = "data", .revision = "refs/pr/1"};
  hub.files = {{"my data/train #1?.csv", "a\n1\n"}, {"my data/train 100%.csv", "a\n2\n"}};
  EXPECT_THAT(fetch(), ElementsAre("a\n1\n", "a\n2\n"));
  EXPECT_EQ(read_file(home / "hub/datasets--data/refs/refs/pr/1"), hub.commit);
  dataset.revision = "v9";
  EXPECT_EQ(refusal(), "2: data has no revision \"v9\"");
  dataset = {"org/date"};
  EXPECT_THAT(refusal(), AllOf(StartsWith("2: "), HasSubstr("has no such data set")));
}

TEST_F(DatasetHub, WaitsAsLongAsARateLimitAsksAndResumesBrokenTransfers) {
  hub.refusals = 1;
  hub.refusal_status = 429;
  hub.refusal_headers = {{"RateLimit", R"("api";r=0;t=1)"}};
  hub.broken_transfers = 2;
  hub.corrupt_transfers = 1;
  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(read_file(home / "log"),
              AllOf(HasSubstr("too many requests; trying again in 1 s"),
                    HasSubstr("warning: plain_text/train-00000-of-00002.parquet of org/data: ")));
}

TEST_F(DatasetHub, AGateOpensToTheTokenWhichNoOtherServerSees) {
  hub.gate = "hf_secret";
  hub.pages_are_elsewhere = true;
  EXPECT_THAT(refusal(), AllOf(StartsWith("2: org/data is gated"),
                               HasSubstr("/datasets/org/data, and set HF_TOKEN")));
  hub.take_requests();
  options.token = Secret("hf_secret");
  EXPECT_EQ(fetch(), training_files());
  Texts elsewhere;
  for (const FakeHub::Request& request : hub.take_requests()) {
    EXPECT_EQ(request.authorization, request.to_content_network ? "" : "Bearer hf_secret");
    if (request.to_content_network) elsewhere.push_back(request.file);
  }
  EXPECT_THAT(elsewhere, ElementsAre("(page 1)", "(page 2)", first_shard, second_shard));
}

TEST_F(DatasetHub, NoListedNameLeavesTheCache) {
  for (const char* name :
       {"../train.csv", "a/../../train.csv", "/train.csv", R"(a\u0000.csv)", ""}) {
    hub.page_text = fmt::format(R"([{{"type": "file", "path": "{}"}}])", name);
    EXPECT_THAT(refusal(), HasSubstr("would lead out of the cache")) << name;
  }
  EXPECT_FALSE(fs::exists(home / "hub"));
  hub.page_text = "";
  hub.files = {{"train/a.png", "a"},
               {"train/metadata.csv", "file_name,label\na.png,x\n../../../../../../log,y\n"}};
  EXPECT_THAT(refusal(), HasSubstr("line 3: its file_name is not one of the data set's files"));
}

TEST_F(DatasetHub, AListingThatIsNoneOrHasNoEndIsRefused) {
  hub.page_text = "<html>Sign in to the network</html>";
  EXPECT_THAT(refusal(), AllOf(StartsWith("1: "), HasSubstr("check HF_ENDPOINT and any proxy")));
  hub.page_text = "";
  hub.pages_go_round = true;
  EXPECT_THAT(refusal(), HasSubstr("without end"));
}

TEST_F(DatasetHub, OfflineTheCacheServesOrTheCommandToFillItIsGiven) {
  const std::string command =
      "run: lockstep download --dataset_name org/data --cache_dir " + (home / "hub").string();
  fetch();
  hub.stop();
  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(refusal("validation"),
              AllOf(StartsWith("1: "), HasSubstr(validation_shard), EndsWith(command)));
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(refusal("validation"),
              AllOf(StartsWith("2: "), HasSubstr(validation_shard), EndsWith(command)));
  dataset.name = "data";
  EXPECT_THAT(refusal(), HasSubstr("which has org/data;"));
}

TEST_F(DatasetHub, ACacheWithoutAListingServesOnlyIfEveryShardIsThere) {
  fetch();
  fs::remove_all(cache / "trees");
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_EQ(fetch(), training_files());
  EXPECT_THAT(refusal("validation"), HasSubstr("lockstep download"));
  fs::remove(cache / "snapshots" / hub.commit / second_shard);
  EXPECT_THAT(refusal(),
              HasSubstr(fmt::format("its {} (revision main) is not in the cache", second_shard)));
}

TEST_F(DatasetHub, ANewCommitIsTakenAndAFailedUpdateKeepsTheOldOne) {
  fetch();
  hub.commit = std::string(40, 'b');
  hub.files[second_shard] = "newer";
  const Texts second = fetch();
  EXPECT_EQ(second, training_files());
  hub.commit = std::string(40, 'c');
  hub.files[second_shard] = "newest";
  hub.corrupt_transfers = 2;
  EXPECT_EQ(fetch(), second);
}

}  // namespace
}  // namespace lockstep::testing
