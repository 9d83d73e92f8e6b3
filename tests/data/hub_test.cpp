#include "lockstep/data/hub.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <future>

#include "fake_hub.hpp"
#include "lockstep/base/error.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  return names;
}

class Hub : public ::testing::Test {
 protected:
  Hub() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
          "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE",
          "TRANSFORMERS_OFFLINE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT",
          "XDG_CACHE_HOME"}) {
      unsetenv(name);
    }
    set("no_proxy", "*");
    set("HF_ENDPOINT", hub.endpoint() + "/");
    set("HF_HOME", home.path());
    for (int i = 0; weights.size() < 6500; ++i) weights += std::to_string(i);
    hub.files = {{"config.json", "{}"},
                 {"tokenizer.json", "tokens"},
                 {"tokenizer_config.json", "settings"},
                 {"pytorch_model.bin", "unwanted"},
                 {"model.safetensors", weights}};
  }

  static void set(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

  fs::path locate(ModelFiles wanted = ModelFiles::weights, const std::string& name = "org/model") {
    return locate_model(name, wanted, options, log);
  }
  std::string located_weights() { return read_file(locate() / "model.safetensors"); }

  // "EXIT_CODE: MESSAGE"
  std::string failure(const std::string& name = "org/model") {
    try {
      return locate(ModelFiles::weights, name);
    } catch (const Error& error) {
      return fmt::format("{}: {}", error.exit_code(), error.what());
    }
  }

  std::string logged() const { return read_file(home / "log"); }

  std::vector<std::string> ranges_transferred() {
    std::vector<std::string> ranges;
    for (const auto& request : hub.take_requests()) {
      if (request.to_content_network) ranges.push_back(request.range);
    }
    return ranges;
  }

  FakeHub hub;
  ScratchFolder home;
  fs::path cache = home / "hub/models--org--model";
  std::string weights;
  HubOptions options{.retry_seconds = 0.001};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_file{std::fopen((home / "log").c_str(), "w"),
                                                           std::fclose};
  Log log{log_file.get()};
};

TEST_F(Hub, FoldersAndMistypedPathsNeverTouchTheNetwork) {
  EXPECT_EQ(locate(ModelFiles::weights, home.path()), home.path());
  for (const char* name : {"./model", "../none/model", "~/model", "a/b/c", "model/", "my model"}) {
    EXPECT_EQ(failure(name), fmt::format("2: {}: no such folder", name));
  }
  EXPECT_THAT(failure(home.write("config.json", "{}")), HasSubstr("this is a file"));
  EXPECT_EQ(locate(ModelFiles::config, home / "config.json"), home / "config.json");
  EXPECT_THAT(failure(hub.endpoint() + "/org/model"), HasSubstr("not by its URL"));
  const fs::path before = fs::current_path();
  fs::create_directory(home / "output");
  fs::current_path(home.path());
  EXPECT_THAT(failure("output/checkpoint-5"), StartsWith("2: output/checkpoint-5: no such folder"));
  fs::current_path(before);
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(Hub, DownloadsOnlyTheWantedFilesIntoTheStandardLayout) {
  const fs::path snapshot = locate(ModelFiles::config);
  EXPECT_EQ(snapshot, cache / "snapshots" / hub.commit);
  EXPECT_THAT(names_in(snapshot), ElementsAre("config.json"));
  EXPECT_EQ(read_file(cache / "refs/main"), hub.commit);
  EXPECT_EQ(fs::read_symlink(snapshot / "config.json"),
            "../../blobs/44136fa355b3678a1146ad16f7e8649e94fb4fc2");
  EXPECT_EQ(locate(ModelFiles::tokenizer), snapshot);
  EXPECT_EQ(located_weights(), weights);
  EXPECT_THAT(names_in(snapshot),
              UnorderedElementsAre("config.json", "tokenizer.json", "tokenizer_config.json",
                                   "model.safetensors"));
  EXPECT_THAT(
      names_in(cache / ".no_exist" / hub.commit),
      UnorderedElementsAre("special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
                           "tokenizer.model", "generation_config.json", "adapter_config.json"));
}

TEST_F(Hub, DownloadsTheChatTemplateAndTheSettingsForGeneration) {
  for (const char* name : {"chat_template.jinja", "tokenizer.model", "generation_config.json"}) {
    hub.files[name] = name;
  }
  EXPECT_THAT(names_in(locate(ModelFiles::config)),
              UnorderedElementsAre("config.json", "generation_config.json"));
  EXPECT_THAT(names_in(locate(ModelFiles::tokenizer)),
              ::testing::IsSupersetOf({"chat_template.jinja", "tokenizer.model"}));
}

TEST_F(Hub, ASentencePieceModelStandsInForTokenizerJson) {
  hub.files = {{"spiece.model", "pieces"}, {"config.json", "{}"}};
  EXPECT_THAT(names_in(locate(ModelFiles::tokenizer)),
              UnorderedElementsAre("spiece.model", "config.json"));
}

TEST_F(Hub, AnAdapterStandsInForAModel) {
  hub.files = {{"adapter_config.json", "{}"}, {"adapter_model.safetensors", weights}};
  EXPECT_THAT(names_in(locate(ModelFiles::config)), ElementsAre("adapter_config.json"));
  EXPECT_EQ(read_file(locate() / "adapter_model.safetensors"), weights);
  set("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(read_file(locate() / "adapter_model.safetensors"), weights);
}

TEST_F(Hub, AnAdapterWithoutSafetensorsIsRefusedByName) {
  hub.files = {{"adapter_config.json", "{}"}, {"adapter_model.bin", weights}};
  EXPECT_THAT(failure(), HasSubstr("has no adapter_model.safetensors"));
}

TEST_F(Hub, AWarmCacheCostsOneRequest) {
  locate(ModelFiles::tokenizer);
  hub.take_requests();
  locate(ModelFiles::tokenizer);
  EXPECT_EQ(hub.take_requests().size(), 1);
}

TEST_F(Hub, FollowsARenamedModelAndARevisionWithSlashes) {
  options.revision = "refs/pr/1";
  EXPECT_EQ(read_file(locate(ModelFiles::weights, "old-name") / "model.safetensors"), weights);
  EXPECT_EQ(read_file(home / "hub/models--old-name/refs/refs/pr/1"), hub.commit);
}

TEST_F(Hub, ChoosesTheCacheAsHuggingfaceHubDoes) {
  unsetenv("HF_HOME");
  set("XDG_CACHE_HOME", home / "xdg");
  EXPECT_THAT(locate().string(), StartsWith(home / "xdg/huggingface/hub/models--"));
  set("HF_HOME", home / "home");
  EXPECT_THAT(locate().string(), StartsWith(home / "home/hub/models--"));
  set("HF_HUB_CACHE", home / "variable");
  EXPECT_THAT(locate().string(), StartsWith(home / "variable/models--"));
  options.cache_dir = home / "flag";
  EXPECT_THAT(locate().string(), StartsWith(home / "flag/models--"));
}

TEST_F(Hub, DownloadsShardsButNoneThatLeavesTheFolder) {
  hub.files = {{"config.json", "{}"},
               {"model.safetensors.index.json", R"({"weight_map": {"a": "../1.safetensors"}})"},
               {"1.safetensors", "one"},
               {"2.safetensors", "two"}};
  EXPECT_THAT(failure(), HasSubstr("not the name of a file in that folder"));
  hub.commit = std::string(40, 'b');
  hub.files["model.safetensors.index.json"] =
      R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})";
  const fs::path snapshot = locate();
  EXPECT_EQ(read_file(snapshot / "1.safetensors") + read_file(snapshot / "2.safetensors"),
            "onetwo");
}

TEST_F(Hub, RefusesACommitOrTagThatIsAPath) {
  hub.etag = "../escaped";
  EXPECT_THAT(failure(), HasSubstr("did not give the commit, tag and size"));
  hub.etag = "";
  hub.commit = "../escaped";
  EXPECT_THAT(failure(), HasSubstr("did not give the commit, tag and size"));
  EXPECT_THAT(names_in(home.path()), ElementsAre("log"));
}

TEST_F(Hub, ANewCommitReusesBlobsAndAFailedUpdateKeepsTheOldOne) {
  locate();
  hub.take_requests();
  hub.commit = std::string(40, 'b');
  const fs::path second = locate();
  EXPECT_EQ(second.filename(), hub.commit);
  EXPECT_THAT(ranges_transferred(), IsEmpty());
  hub.commit = std::string(40, 'c');
  hub.files["model.safetensors"] = "newer";
  hub.corrupt_transfers = 2;
  EXPECT_EQ(locate(), second);
}

TEST_F(Hub, FetchesADeletedBlobAgain) {
  fs::remove(fs::canonical(locate() / "model.safetensors"));
  EXPECT_EQ(located_weights(), weights);
}

TEST_F(Hub, OfflineModeNamesACachedModelThatDiffersOnlyInItsOwner) {
  locate();
  set("HF_HUB_OFFLINE", "1");
  EXPECT_THAT(failure("model"), HasSubstr("which has org/model;"));
  EXPECT_THAT(failure("del"), Not(HasSubstr("which has")));
}

TEST_F(Hub, PyTorchsFilesAreFetchedAndCachedWhereThereAreNoSafetensors) {
  hub.files.erase("model.safetensors");
  EXPECT_EQ(read_file(locate() / "pytorch_model.bin"), "unwanted");
  hub.files = {{"config.json", "{}"},
               {"pytorch_model.bin.index.json", R"({"weight_map": {"a": "1.bin"}})"},
               {"1.bin", weights}};
  options.cache_dir = home / "another";
  const fs::path snapshot = locate();
  EXPECT_EQ(read_file(snapshot / "1.bin"), weights);
  set("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(locate(), snapshot);
}

TEST_F(Hub, OfflineModeUsesTheCacheOrNamesTheMissingFile) {
  const fs::path snapshot = locate(ModelFiles::config);
  hub.take_requests();
  for (const char* variable : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    set(variable, "True");
    EXPECT_EQ(locate(ModelFiles::config), snapshot);
    EXPECT_THAT(failure(), AllOf(StartsWith("2: "), HasSubstr("model.safetensors (revision main)"),
                                 HasSubstr(variable)));
    unsetenv(variable);
  }
  EXPECT_THAT(hub.take_requests(), IsEmpty());
}

TEST_F(Hub, WithoutANetworkTheCacheServesAtOnceOrTheMissingFileIsNamed) {
  const fs::path snapshot = locate(ModelFiles::config);
  hub.stop();
  EXPECT_EQ(locate(ModelFiles::config), snapshot);
  EXPECT_THAT(logged(), AllOf(HasSubstr("using the cached copy"), Not(HasSubstr("trying again"))));
  EXPECT_THAT(failure(), AllOf(StartsWith("1: "), HasSubstr("model.safetensors (revision main)"),
                               HasSubstr("cannot reach " + hub.endpoint())));
}

TEST_F(Hub, RefusalsGiveTheCauseAndTheRemedy) {
  EXPECT_THAT(failure("org/modle"),
              AllOf(StartsWith("2: "), HasSubstr("check the spelling"), HasSubstr("set HF_TOKEN")));
  EXPECT_EQ(hub.take_requests().size(), 1);
  hub.refusals = 1;
  hub.refusal_status = 404;
  EXPECT_THAT(failure(), HasSubstr("has no such model or revision"));
  hub.refusals = 1;
  hub.refusal_status = 403;
  hub.refusal_code = "GatedRepo";
  EXPECT_THAT(failure(), HasSubstr("gated: accept its terms at " + hub.endpoint() + "/org/model"));
  hub.files.erase("model.safetensors");
  hub.files.erase("pytorch_model.bin");
  EXPECT_THAT(failure(), AllOf(HasSubstr("has no model.safetensors or pytorch_model.bin"),
                               HasSubstr("save_pretrained")));
  options.revision = "v9";
  EXPECT_EQ(failure(), "2: org/model has no revision \"v9\"");
}

TEST_F(Hub, RetriesABusyServerAndGivesUpInTheEnd) {
  hub.refusals = 4;
  EXPECT_THAT(failure(), AllOf(StartsWith("1: "), HasSubstr("HTTP 503")));
  hub.refusals = 3;
  hub.refusal_status = 429;
  EXPECT_EQ(located_weights(), weights);
}

TEST_F(Hub, ResumesForAsLongAsTheTransferAdvances) {
  hub.broken_transfers = 5;
  EXPECT_EQ(located_weights(), weights);
  EXPECT_THAT(ranges_transferred(), ElementsAre("", "bytes=1000-", "bytes=2000-", "bytes=3000-",
                                                "bytes=4000-", "bytes=5000-"));
}

TEST_F(Hub, StartsOverWithAServerThatCannotResume) {
  hub.broken_transfers = 1;
  hub.resumes = false;
  EXPECT_EQ(located_weights(), weights);
  EXPECT_THAT(ranges_transferred(), ElementsAre("", "bytes=1000-"));
}

TEST_F(Hub, AbandonsAStalledTransfer) {
  set("HF_HUB_DOWNLOAD_TIMEOUT", "1");
  hub.stalled_transfers = 1;
  EXPECT_EQ(located_weights(), weights);
  EXPECT_THAT(logged(), HasSubstr("too slow"));
}

TEST_F(Hub, ADamagedDownloadNeverEntersTheCache) {
  hub.corrupt_transfers = 3;
  EXPECT_THAT(failure(), HasSubstr("model.safetensors arrived damaged twice"));
  EXPECT_EQ(names_in(cache / "blobs").size(), 1);
  EXPECT_EQ(located_weights(), weights);
}

TEST_F(Hub, AFailedWriteIsReportedAndTheNextRunResumes) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{3000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = failure();
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, AllOf(StartsWith("1: "), HasSubstr(".incomplete: cannot write")));
  EXPECT_EQ(located_weights(), weights);
  EXPECT_THAT(ranges_transferred(), ElementsAre("", "bytes=3000-"));
}

TEST_F(Hub, JobsThatStartTogetherDownloadEachFileOnce) {
  std::vector<std::future<std::string>> jobs(4);
  for (auto& job : jobs) {
    job = std::async(std::launch::async, [&] {
      Log silent;
      return read_file(locate_model("org/model", ModelFiles::weights, options, silent) /
                       "model.safetensors");
    });
  }
  for (auto& job : jobs) EXPECT_EQ(job.get(), weights);
  EXPECT_EQ(ranges_transferred().size(), 1);
}

TEST_F(Hub, TheTokenGoesToTheHubAndNowhereElse) {
  set("HF_TOKEN", "hf_secret");
  hub.broken_transfers = 1;
  locate(ModelFiles::weights, "old-name");
  int elsewhere = 0;
  for (const auto& request : hub.take_requests()) {
    EXPECT_EQ(request.authorization, request.to_content_network ? "" : "Bearer hf_secret");
    elsewhere += int{request.to_content_network};
  }
  EXPECT_EQ(elsewhere, 2);
  EXPECT_THAT(failure("org/private"), AllOf(HasSubstr("from HF_TOKEN"), Not(HasSubstr("secret"))));
  set("HF_TOKEN", "hf_secret\r\nX-Other: 1");
  EXPECT_THAT(failure(), AllOf(HasSubstr("stray characters"), Not(HasSubstr("secret"))));
  for (const auto& entry : fs::recursive_directory_iterator(home.path())) {
    if (!entry.is_regular_file()) continue;
    EXPECT_THAT(read_file(entry), Not(HasSubstr("secret"))) << entry.path();
  }
}

TEST_F(Hub, TheFlagOutranksTheVariableAndTheVariableTheTokenFile) {
  const auto sent = [&] {
    locate(ModelFiles::config);
    return hub.take_requests().at(0).authorization;
  };
  EXPECT_EQ(sent(), "");
  home.write("token", "from_file\n");
  EXPECT_EQ(sent(), "Bearer from_file");
  set("HF_TOKEN", "from_variable");
  EXPECT_EQ(sent(), "Bearer from_variable");
  set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  EXPECT_EQ(sent(), "");
  options.token = Secret("from_flag");
  EXPECT_EQ(sent(), "Bearer from_flag");
}

}  // namespace
}  // namespace lockstep::testing
