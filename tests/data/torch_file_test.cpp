#include <gmock/gmock.h>

#include "lockstep/base/error.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/data/torch_tensors.hpp"
#include "lockstep/data/weight_files.hpp"
#include "support/files.hpp"
#include "support/mutations.hpp"

namespace lockstep {
namespace {

using namespace std::string_view_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::input_error_of;

constexpr std::array torch_formats{"zip_2.pt", "legacy_3.pt", "legacy_4.pt", "zip_5.pt",
                                   "zip64.pt"};

fs::path torch_fixture(const std::string& name) {
  return testing::source_path("tests/data/fixtures/torch") / name;
}

std::unique_ptr<TorchTensors> tensors_in(const fs::path& path) {
  auto tensors = std::make_unique<TorchTensors>(path);
  const TorchFile file(path);
  tensors->add_all(file, file.root());
  return tensors;
}

std::vector<float> values_from(const WeightSource& source, const TensorInfo& info, int64_t first) {
  std::vector<float> values(info.count() - first);
  source.read(info.name, first, host_view(values));
  return values;
}

void expect_all_of(const WeightSource& expected, const WeightSource& source) {
  for (const TensorInfo& info : expected.tensors()) {
    const auto found = std::ranges::find(source.tensors(), info.name, &TensorInfo::name);
    ASSERT_NE(found, source.tensors().end()) << info.name;
    EXPECT_EQ(found->shape, info.shape) << info.name;
    for (const int64_t first : {int64_t{0}, info.count() / 3}) {
      EXPECT_EQ(values_from(source, info, first), values_from(expected, info, first)) << info.name;
    }
  }
}

TEST(TorchFiles, EveryFormatGivesPyTorchsValuesForEveryKindOfView) {
  const auto expected = open_safetensors(torch_fixture("expected.safetensors"));
  for (const char* name : torch_formats) {
    SCOPED_TRACE(name);
    const auto tensors = tensors_in(torch_fixture(name));
    EXPECT_EQ(tensors->tensors().size(), expected->tensors().size());
    expect_all_of(*expected, *tensors);
  }
}

TEST(TorchFiles, EveryProtocolGivesPythonsValuesAndCallsNothing) {
  for (const char* name : torch_formats) {
    SCOPED_TRACE(name);
    const TorchFile file(torch_fixture(name));
    const PickleValue values = file.root().at("values");
    int64_t index = 0;
    for (const int64_t integer :
         std::vector<int64_t>{0, 255, 65535, -1, 1L << 31, -(1L << 40), INT64_MAX}) {
      EXPECT_EQ(values.at("integers")[index++].integer(), integer);
    }
    EXPECT_EQ(values.at("real").real(), -0.3);
    EXPECT_EQ(values.at("text").text().substr(49 * "größer "sv.size()), "größer ");
    EXPECT_EQ(values.at("namespace").at("flag").integer(), 1);
    EXPECT_TRUE(values.at("namespace").at("nothing").is(PickleKind::none));
    EXPECT_EQ(values.at("circle")[0][0][0].size(), 1);
    EXPECT_EQ(values.at("command").name(), "posix.mkdir");
    EXPECT_FALSE(fs::exists(values.at("command").arguments()[0].text()));
  }
}

TEST(TorchFiles, PythonTwosStringsIntegersAndOrderedDictsAreRead) {
  const auto bytes = "\x80\2ccollections\nOrderedDict\nq\1]q\2]q\3(U\1kI5000000000\nea\x85R."sv;
  const Pickle pickle(bytes, 0, "old");
  const auto entries = pickle.root().entries();
  ASSERT_EQ(entries.size(), 1);
  EXPECT_EQ(entries[0].first.text(), "k");
  EXPECT_EQ(entries[0].second.integer(), 5'000'000'000);
}

TEST(TorchFiles, NestingCostsNoStackAndAMemoKeyNoMemory) {
  const std::string deep = "\x80\2N" + std::string(200'000, '\x85') + ".";
  EXPECT_EQ(Pickle(deep, 0, "deep").root().size(), 1);
  EXPECT_THAT(input_error_of([] { Pickle("\x80\2Nr\xFF\xFF\xFF\xFF."sv, 0, "memo").root(); }),
              HasSubstr("memo, byte 3"));
}

TEST(TorchFiles, WhatIsNotASavedModelIsRefusedWithTheCause) {
  const testing::ScratchFolder folder;
  const auto error_for = [&](std::string_view contents) {
    folder.write("pytorch_model.bin", contents);
    return input_error_of([&] { open_weight_files(folder.path()); });
  };
  const auto cut_short = [](const char* name) {
    const std::string whole = read_file(torch_fixture(name));
    return whole.substr(0, whole.size() - 30);
  };
  EXPECT_THAT(error_for(""), HasSubstr("pytorch_model.bin: the file is empty"));
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1"), HasSubstr("git lfs pull"));
  EXPECT_THAT(error_for("\x80\2}."), HasSubstr("a pickle that torch.save did not write"));
  EXPECT_THAT(error_for(cut_short("zip_2.pt")), HasSubstr("truncated"));
  EXPECT_THAT(error_for(cut_short("legacy_3.pt")), HasSubstr("truncated"));
  EXPECT_THAT(error_for(read_file(torch_fixture("int8.pt"))),
              AllOf(HasSubstr("fc.weight"), HasSubstr("CharStorage")));
  EXPECT_THAT(error_for(read_file(torch_fixture("sparse.pt"))), HasSubstr("a dense tensor"));
}

TEST(TorchFiles, ShardsGiveTheModelsWeightsAndSafetensorsComeFirst) {
  const fs::path model = testing::source_path("tests/models/fixtures/t5-tied");
  expect_all_of(*open_safetensors(model), *open_weight_files(torch_fixture("t5-tied")));

  const testing::ScratchFolder folder;
  fs::copy(torch_fixture("t5-tied"), folder.path());
  fs::remove(folder / "pytorch_model-00002-of-00002.bin");
  EXPECT_THAT(input_error_of([&] { open_weight_files(folder.path()); }),
              HasSubstr("the shard pytorch_model-00002-of-00002.bin is missing"));
  fs::copy(model / "model.safetensors", folder.path());
  EXPECT_EQ(open_weight_files(folder.path())->origin(), folder / "model.safetensors");
}

TEST(TorchFiles, AnyDamageIsAnInputErrorOrIsHarmless) {
  for (const char* name : torch_formats) {
    testing::expect_only_input_errors(torch_fixture(name), 300, [](const fs::path& path) {
      const auto tensors = tensors_in(path);
      for (const TensorInfo& info : tensors->tensors()) {
        values_from(*tensors, info, std::max<int64_t>(0, info.count() - 100));
      }
    });
  }
}

}  // namespace
}  // namespace lockstep
