#include "lockstep/data/safetensors.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "lockstep/base/error.hpp"
#include "lockstep/base/random.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

// Written by tests/reference/safetensors_fixture.py.
fs::path fixture(const std::string& name) {
  return source_path("tests/data/fixtures/" + name + ".safetensors");
}

std::vector<float> read(const WeightSource& source, const std::string& name, int64_t first,
                        int64_t count) {
  std::vector<float> values(count);
  source.read(name, first, host_view(values));
  return values;
}

std::string file_of(const std::string& name, const std::vector<float>& values) {
  return safetensors_header(std::vector<TensorInfo>{{name, {std::ssize(values)}}}) +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
}

std::string with_header(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header +
         std::string(data_bytes, '\0');
}

class Safetensors : public ::testing::Test {
 protected:
  std::string error() const {
    return input_error_of([&] { open_safetensors(folder.path()); });
  }
  std::string error_for(const std::string& contents) const {
    folder.write("model.safetensors", contents);
    return error();
  }
  void write_index(const std::string& map) const {
    folder.write("model.safetensors.index.json", R"({"weight_map": )" + map + "}");
  }

  ScratchFolder folder;
};

TEST_F(Safetensors, ReadsEveryFloatTypeThatPythonWrites) {
  const auto source = open_safetensors(fixture("every_type"));
  for (const char* name : {"f32", "f64", "f16", "bf16"}) {
    EXPECT_THAT(read(*source, name, 0, 6), ElementsAre(0.5, -1.25, 3, 0, 96, -0.015625)) << name;
    EXPECT_THAT(read(*source, name, 4, 1), ElementsAre(96)) << name;
  }
  EXPECT_THAT(read(*source, "scalar", 0, 1), ElementsAre(7));
}

TEST_F(Safetensors, ListsFloatTensorsAndLeavesOutIntegerBuffers) {
  const auto is = [](const char* name, const std::vector<int64_t>& shape, DType dtype) {
    return AllOf(Field(&TensorInfo::name, name), Field(&TensorInfo::shape, shape),
                 Field(&TensorInfo::dtype, dtype));
  };
  EXPECT_THAT(open_safetensors(fixture("every_type"))->tensors(),
              UnorderedElementsAre(is("f32", {2, 3}, DType::f32), is("f64", {2, 3}, DType::f32),
                                   is("f16", {2, 3}, DType::f16), is("bf16", {2, 3}, DType::bf16),
                                   is("scalar", {}, DType::f32), is("empty", {0, 4}, DType::f32)));
}

TEST_F(Safetensors, WritesTheHeaderThatPythonWrites) {
  const std::vector<TensorInfo> tensors{{"a.weight", {2, 3}}, {"b.bias", {3}, DType::bf16}};
  const std::string file = read_file(fixture("two_tensors"));
  EXPECT_EQ(safetensors_header(tensors), file.substr(0, file.size() - 30));
}

TEST_F(Safetensors, ConvertsALongRangeInPieces) {
  std::vector<float> values(600'000);
  std::iota(values.begin(), values.end(), 0.0F);
  const auto source = open_safetensors(folder.write("model.safetensors", file_of("w", values)));
  std::vector<BFloat16> narrow(values.size() - 7);
  source->read("w", 7, {narrow.data(), DType::bf16, Space::host, 1, std::ssize(narrow)});
  for (size_t i = 0; i < narrow.size(); ++i)
    ASSERT_EQ(narrow[i].bits, BFloat16(values[i + 7]).bits);
  EXPECT_EQ(read(*source, "w", 0, std::ssize(values)), values);
}

TEST_F(Safetensors, RefusesToReadOutsideATensor) {
  const auto source = open_safetensors(fixture("every_type"));
  EXPECT_THROW(read(*source, "f32", 5, 2), RunError);
  EXPECT_THROW(read(*source, "f32", -1, 1), RunError);
  EXPECT_THROW(read(*source, "other", 0, 1), InputError);
}

TEST_F(Safetensors, JoinsShardsAndChecksThemAgainstTheIndex) {
  write_index(R"({"a": "1.safetensors", "b": "2.safetensors"})");
  folder.write("1.safetensors", file_of("a", {1, 2}));
  EXPECT_THAT(error(), HasSubstr("the shard 2.safetensors is missing"));
  folder.write("2.safetensors", file_of("c", {3}));
  EXPECT_THAT(error(), HasSubstr("b is placed in 2.safetensors, which does not hold it"));
  folder.write("2.safetensors", file_of("a", {3}));
  EXPECT_THAT(error(), HasSubstr("a is also in 1.safetensors"));
  folder.write("2.safetensors", file_of("b", {3}));
  const auto source = open_safetensors(folder.path());
  EXPECT_THAT(read(*source, "a", 0, 2), ElementsAre(1, 2));
  EXPECT_THAT(read(*source, "b", 0, 1), ElementsAre(3));
}

TEST_F(Safetensors, RefusesAShardOutsideTheFolder) {
  for (const std::string name : {R"("../x")", R"("/x")", R"("..")", R"("")", "3"}) {
    write_index(R"({"a": )" + name + "}");
    EXPECT_THAT(error(), HasSubstr("not the name of a file in that folder")) << name;
  }
}

TEST_F(Safetensors, NoticesTruncationAtEveryLength) {
  const std::string whole = read_file(fixture("two_tensors"));
  for (size_t length = 0; length < whole.size(); ++length) {
    ASSERT_THAT(error_for(whole.substr(0, length)), HasSubstr("the file is truncated")) << length;
  }
}

TEST_F(Safetensors, SaysWhatIsThereInsteadOfWeights) {
  EXPECT_THAT(error(), HasSubstr("neither model.safetensors nor"));
  folder.write("tf_model.h5", "");
  EXPECT_THAT(error(), HasSubstr("the weights are in tf_model.h5"));
  EXPECT_THAT(error_for("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(error_for("PK\3\4archive/data.pkl"), HasSubstr("a PyTorch file"));
  EXPECT_THAT(error_for("<!doctype html>"), HasSubstr("a web page"));
}

TEST_F(Safetensors, NamesTheFaultInAHeader) {
  const auto fault = [&](const std::string& type, const std::string& shape,
                         const std::string& offsets, size_t bytes) {
    return error_for(
        with_header(fmt::format(R"({{"a":{{"dtype":"F32","shape":[1],"data_offsets":[0,4]}},)"
                                R"("b.weight":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})",
                                type, shape, offsets),
                    bytes));
  };
  EXPECT_EQ(fault("F32", "[2]", "[4,12]", 12), "(no error)");
  EXPECT_THAT(fault("F32", "[3]", "[4,12]", 12), HasSubstr("b.weight: F32 of shape [3] takes 12"));
  EXPECT_THAT(fault("F32", "[2]", "[2,10]", 10), HasSubstr("overlaps"));
  EXPECT_THAT(fault("F32", "[2]", "[8,16]", 16), HasSubstr("leaves a gap"));
  EXPECT_THAT(fault("F32", "[2]", "[4,12]", 13), HasSubstr("1 byte after the last tensor"));
  EXPECT_THAT(fault("F32", "[-2]", "[4,12]", 12), HasSubstr("\"shape\" is not a list of sizes"));
  EXPECT_THAT(fault("F32", "[2]", "[4]", 12), HasSubstr("not a begin and end"));
  EXPECT_THAT(fault("F32", "[4294967296,4294967296]", "[4,4]", 4), HasSubstr("too large"));
  EXPECT_THAT(fault("I8", "[8]", "[4,12]", 12), HasSubstr("its type is I8"));
  EXPECT_THAT(fault("F8_E4M3", "[8]", "[4,12]", 12), HasSubstr("its type is F8_E4M3"));
}

TEST_F(Safetensors, ADamagedHeaderIsRefusedOrStillReadable) {
  const std::string whole = read_file(fixture("every_type"));
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const RandomKey key(trial);
    std::string damaged = whole;
    damaged[key.bits(0) % whole.size()] = "0129-[]{}\",:e\xFF"[key.bits(1) % 14];
    if (error_for(damaged) != "(no error)") {
      ++refused;
      continue;
    }
    const auto source = open_safetensors(folder.path());
    for (const TensorInfo& tensor : source->tensors()) {
      ASSERT_NO_THROW(read(*source, tensor.name, 0, tensor.count()));
    }
  }
  EXPECT_GT(refused, 150);
}

}  // namespace
}  // namespace lockstep::testing
