#include <gmock/gmock.h>

#include <cmath>

#include "lockstep/data/safetensors.hpp"
#include "samples.hpp"
#include "support/memory.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class TensorFile : public ::testing::Test {
 protected:
  void write(const Sample& sample) { write_tensor_file(world(), *stream_, file_, sample.parts); }
  std::string error_writing(const Sample& sample) {
    return agreed_error_of([&] { write(sample); }).what();
  }

  SharedFolder folder_;
  fs::path file_ = folder_ / "tensors.h5";
  std::unique_ptr<Stream> stream_ = make_host_stream();
};

TEST_F(TensorFile, KeepsNamesShapesTypesAndValues) {
  write(Sample());
  verify_tensor_file(world(), file_);
  EXPECT_TRUE(holds_sample(*open_tensor_file(file_), odd_tensors()));
  EXPECT_THAT(names_in(folder_.path()), ElementsAre("tensors.h5"));
}

TEST_F(TensorFile, ReadsAnyRangeAndRefusesOthers) {
  write(Sample());
  const auto source = open_tensor_file(file_);
  std::vector<float> values(3);
  for (const TensorInfo& info : {odd_tensors()[0], odd_tensors()[1]}) {
    const std::vector<float> all = values_of(info, 0);
    source->read(info.name, 4, host_view(values));
    EXPECT_THAT(values, ElementsAre(all[4], all[5], all[6]));
  }
  EXPECT_THAT(input_error_of([&] { source->read("seven", 5, host_view(values)); }),
              HasSubstr("'seven' has 7 elements"));
  EXPECT_THAT(input_error_of([&] { source->read("eight", 0, host_view(values)); }),
              HasSubstr("no tensor 'eight'"));
}

TEST_F(TensorFile, TheBytesDoNotDependOnTheRanks) {
  for (const auto writer : {write_tensor_file, write_safetensors}) {
    writer(world(), *stream_, folder_ / "alone", Sample(odd_tensors(), 0, 1).parts);
    for (int holders = 1; holders <= world().size(); ++holders) {
      writer(world(), *stream_, file_, Sample(odd_tensors(), 0, holders).parts);
      EXPECT_TRUE(read_file(file_) == read_file(folder_ / "alone")) << holders << " ranks";
    }
  }
}

TEST_F(TensorFile, WritesSafetensors) {
  write_safetensors(world(), *stream_, folder_ / "model.safetensors", Sample().parts);
  EXPECT_TRUE(holds_sample(*open_safetensors(folder_.path()), odd_tensors()));
}

TEST_F(TensorFile, HoldsNoTensorsOrVeryMany) {
  for (const int count : {0, 9, 1500}) {
    std::vector<TensorInfo> tensors;
    tensors.reserve(count);
    for (int i = 0; i < count; ++i) {
      tensors.push_back({std::to_string(i) + std::string(i % 200, 'x'), {2, 1, 1, i % 5}});
    }
    write(Sample(tensors));
    verify_tensor_file(world(), file_);
    EXPECT_TRUE(holds_sample(*open_tensor_file(file_), tensors)) << count << " tensors";
  }
}

TEST_F(TensorFile, TakesLongPathsAndColons) {
  file_ = folder_ / std::string(200, 'a') / std::string(200, 'b') / "12:30 é.h5";
  on_root([&] { make_folders(file_.parent_path()); });
  write(Sample());
  EXPECT_TRUE(holds_sample(*open_tensor_file(file_), odd_tensors()));
}

TEST_F(TensorFile, DeviceTensorsAreStagedInBoundedPieces) {
  const std::vector<TensorInfo> tensors{{"large", {(1 << 22) + 5}, DType::bf16}};
  Sample sample(tensors, 0, 1);
  DeviceStream::claim(sample.parts);
  int64_t copied = 0;
  DeviceStream device([&](const Tensor& piece) {
    EXPECT_LE(piece.count(), 1 << 20);
    copied += piece.count();
  });
  write_tensor_file(world(), device, file_, sample.parts);
  EXPECT_EQ(copied, world().is_root() ? tensors[0].shape[0] : 0);
  verify_tensor_file(world(), file_);
  on_root([&] { EXPECT_TRUE(holds_sample(*open_tensor_file(file_), tensors)); });
}

TEST_F(TensorFile, ALargePartNeedsLittleMemoryAndItsFileLittleMoreThanTheValues) {
  constexpr int64_t count = int64_t{1} << 25;
  const Range share = shard_of(count, world().rank(), world().size());
  std::vector<float> memory(share.size());
  for (const auto& [writer, held, stored] :
       {std::tuple(&write_tensor_file, DType::f32, DType::bf16),
        std::tuple(&write_safetensors, DType::bf16, DType::f16)}) {
    const std::vector<TensorPart> parts{{{"large", {count}, stored},
                                         share.begin,
                                         {memory.data(), held, Space::host, 1, share.size()}}};
    const auto write_parts = writer;
    EXPECT_LT(extra_memory_of([&] { write_parts(world(), *stream_, file_, parts); }), 32 << 20);
    EXPECT_LT(fs::file_size(file_), (2 * count) + 16384);
    barrier();
  }
}

TEST_F(TensorFile, AValueTooLargeForTheStoredTypeIsAnErrorAndLeavesNoFile) {
  const auto error_saving = [&](float value, DType stored) {
    Sample sample({{"weight", {12}, stored}});
    if (world().rank() == world().size() - 1) sample.parts[0].values.as<float>()[1] = value;
    return error_writing(sample);
  };
  EXPECT_THAT(error_saving(-65520, DType::f16),
              HasSubstr("'weight' holds -65520, which is too large for f16"));
  EXPECT_THAT(error_saving(3.4e38F, DType::bf16), HasSubstr("too large for bf16"));
  on_root([&] { EXPECT_THAT(names_in(folder_.path()), IsEmpty()); });
  for (const float harmless : {65519.0F, INFINITY, NAN}) {
    EXPECT_EQ(error_saving(harmless, DType::f16), "(no error)");
  }
}

TEST_F(TensorFile, PartsThatDoNotCoverATensorAreRefused) {
  Sample gap;
  if (world().is_root()) --gap.parts[0].values.cols;
  EXPECT_THAT(error_writing(gap), HasSubstr("tensor 'layer.0.weight'"));
  Sample outside;
  if (world().rank() == world().size() - 1) ++outside.parts[1].first;
  EXPECT_THAT(error_writing(outside), HasSubstr("outside tensor 'seven'"));
  EXPECT_THAT(error_writing(Sample({{"a", {2}}, {"a", {3}}})), HasSubstr("named 'a'"));
  EXPECT_THAT(error_writing(Sample({{"a/b", {2}}})), HasSubstr("'a/b' cannot be the name"));
  if (world().size() > 1) {
    EXPECT_THAT(error_writing(Sample({{world().is_root() ? "a" : "b", {8}}})),
                HasSubstr("rank 1 saves another tensor in place of 'a'"));
  }
  EXPECT_THAT(names_in(folder_.path()), IsEmpty());
}

TEST_F(TensorFile, EveryRankNamesTheDamagedTensor) {
  write(Sample({{"first", {9000}}, {"last", {7}}}));
  on_root([&] { flip_byte(file_, -1); });
  const AgreedError error = agreed_error_of([&] { verify_tensor_file(world(), file_); });
  EXPECT_THAT(error.what(), ::testing::StartsWith(file_.string() + ": tensor 'last' is damaged"));
  EXPECT_EQ(error.exit_code(), exit_bad_input);
}

TEST_F(TensorFile, AFlippedByteIsDetectedOrHarmlessAndNothingIsPrinted) {
  // More than eight tensors, so that HDF5 indexes their names as it does a real model's.
  std::vector<TensorInfo> tensors = odd_tensors();
  for (const char* name : {"a", "bb", "ccc"}) tensors.push_back({name, {2}});
  write(Sample(tensors));
  const ScratchFolder own;
  const std::string bytes = read_file(file_);
  const fs::path copy = own.write("copy.h5", bytes);
  ::testing::internal::CaptureStderr();
  int detected = 0;
  // Each number of ranks tries other bytes.
  for (int64_t at = world().size() - 1 + (4 * world().rank()); at < std::ssize(bytes);
       at += int64_t{4} * world().size()) {
    if (bytes.find_first_not_of('\0', at) > static_cast<size_t>(at) + 256) continue;  // Padding.
    flip_byte(copy, at);
    if (input_error_of([&] { verify_tensor_file(copy); }).starts_with(copy.string())) {
      ++detected;
    } else {
      EXPECT_TRUE(holds_sample(*open_tensor_file(copy), tensors)) << "byte " << at;
    }
    flip_byte(copy, at);
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(detected, 100);
}

TEST_F(TensorFile, TruncationIsFoundOnOpening) {
  write(Sample());
  const ScratchFolder own;
  const std::string bytes = read_file(file_);
  for (const size_t size : {bytes.size() - 1, bytes.size() / 2, size_t{100}}) {
    const fs::path copy = own.write("copy.h5", bytes.substr(0, size));
    EXPECT_THAT(input_error_of([&] { open_tensor_file(copy); }), HasSubstr("is truncated"));
  }
  EXPECT_THAT(input_error_of([&] { open_tensor_file(own.write("empty.h5", "")); }),
              HasSubstr("not an HDF5 file"));
}

TEST(TensorFileFromPython, ANewerFormatIsRefused) {
  EXPECT_THAT(input_error_of(
                  [] { open_tensor_file(source_path("tests/checkpoint/fixtures/version_2.h5")); }),
              HasSubstr("the format is version 2"));
}

TEST(TensorFileFromPython, ChecksumsAreZlibs) {
  const fs::path file = source_path("tests/checkpoint/fixtures/version_1.h5");
  verify_tensor_file(world(), file);
  std::vector<float> values(3);
  open_tensor_file(file)->read("half", 0, host_view(values));
  EXPECT_THAT(values, ElementsAre(0.5F, -2.0F, 65504.0F));
}

}  // namespace
}  // namespace lockstep::testing
