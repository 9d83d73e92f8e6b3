// Decoding, resizing and preparing, against Pillow's and transformers' results in fixtures/.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/image/augment.hpp"
#include "lockstep/image/decode.hpp"
#include "lockstep/image/processor.hpp"
#include "support/files.hpp"

namespace lockstep {
namespace {

using ::testing::HasSubstr;
using testing::input_error_of;

fs::path fixture(const std::string& name) {
  return testing::source_path("tests/image/fixtures") / name;
}

Image noise() { return decode_image(read_file(fixture("noise.png"))).image; }

ImageSize size_of(const Json& described) { return {described["width"], described["height"]}; }

// In levels of 255; more than that if the sizes differ.
int largest_difference(const Image& image, const Json& described) {
  if (image.size() != size_of(described)) return 256;
  const std::string hex = described["hex"];
  int largest = 0;
  for (size_t i = 0; i < image.values().size(); ++i) {
    const int wanted = std::stoi(hex.substr(2 * i, 2), nullptr, 16);
    largest = std::max(largest, std::abs(image.values()[i] - wanted));
  }
  return largest;
}

ImageProcessor processor_of(const std::string& config) {
  return ImageProcessor::read(testing::ScratchFolder().write(image_processor_name, config));
}

TEST(ImageDecoding, GivesPillowsUprightRgbForEveryFormOfAPicture) {
  const Json forms = read_json(fixture("decoded.json"));
  ASSERT_FALSE(forms.empty());
  for (const Json& form : forms) {
    const std::string name = form["file"];
    const DecodedImage decoded = decode_image(read_file(fixture(name)));
    EXPECT_LE(largest_difference(decoded.image, form), 1) << name;
    EXPECT_EQ(decoded.had_16_bits, name.starts_with("16-bit")) << name;
    EXPECT_EQ(decoded.flaw, "") << name;
  }
}

TEST(ImageDecoding, RefusesATruncatedFileUnlessAllItsPixelsAreThere) {
  for (const Json& form : read_json(fixture("decoded.json"))) {
    const std::string bytes = read_file(fixture(form["file"]));
    for (size_t size = 0; size < bytes.size(); size += 1 + (bytes.size() / 40)) {
      // A copy, so that a sanitizer sees a read beyond its end.
      const std::vector<char> start(bytes.begin(), bytes.begin() + size);
      try {
        const Image image = decode_image({start.data(), start.size()}).image;
        EXPECT_LE(largest_difference(image, form), 1) << form["file"] << " cut at " << size;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), ::testing::Not(::testing::EndsWith(": ")));
      }
    }
  }
}

TEST(ImageDecoding, AnswersAnyChangedByteWithAnImageOrAnInputError) {
  const RandomKey key(7);
  uint32_t draws = 0;
  int refused = 0;
  for (const Json& form : read_json(fixture("decoded.json"))) {
    const std::string bytes = read_file(fixture(form["file"]));
    for (int trial = 0; trial < 25; ++trial) {
      std::string changed = bytes;
      char& byte = changed[key.bits(draws++) % bytes.size()];
      byte = static_cast<char>(byte ^ (1 << (key.bits(draws++) % 8)));
      refused += input_error_of([&] { decode_image(changed); }) == "(no error)" ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(ImageDecoding, SaysWhyAFileIsNoUse) {
  std::string huge = read_file(fixture("padded.bmp"));
  huge[21] = 0x40;  // The top byte of its width.
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "the file is empty"},
           {"<html>404</html>", "not JPEG, PNG, WebP, BMP or TIFF"},
           {"BMI of each patient, by month", "not JPEG"},
           {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
           {read_file(fixture("subsampled.jpg")).substr(0, 700), "Premature end"},
           {read_file(fixture("floats.tif")), "floating-point"},
           {huge, "1073741829 x 3 pixels"}}) {
    EXPECT_THAT(input_error_of([&data = bytes] { decode_image(data); }), HasSubstr(cause));
  }
}

TEST(ImageDecoding, ReportsAJpegThatLostItsMiddleAndStillDecodes) {
  std::string bytes = read_file(fixture("subsampled.jpg"));
  bytes.erase(bytes.size() - 102, 100);
  EXPECT_THAT(decode_image(bytes).flaw, HasSubstr("premature end of data segment"));
}

TEST(ImageResizing, GivesPillowsBytesWithEveryFilter) {
  const Json results = read_json(fixture("resized.json"));
  ASSERT_FALSE(results.empty());
  for (const Json& result : results) {
    const Image image = resized(noise(), size_of(result), result["filter"]);
    EXPECT_EQ(largest_difference(image, result), 0) << "filter " << result["filter"];
  }
}

TEST(ImageProcessor, GivesTransformersPixelValues) {
  const Json results = read_json(fixture("processed.json"));
  ASSERT_FALSE(results.empty());
  for (const Json& result : results) {
    const ImageProcessor processor = processor_of(result["config"].dump());
    std::vector<float> values(48);
    processor.write_patches(processor.fit(noise()), 3, 4, values);
    EXPECT_THAT(values, ::testing::Pointwise(::testing::FloatNear(1e-5F),
                                             result["values"].get<std::vector<float>>()))
        << result["config"];
  }
}

TEST(ImageProcessor, GivesAModelOfOneChannelPillowsGrey) {
  const auto values_of = [](const std::string& name) {
    std::vector<float> values(32);
    ImageProcessor().write_patches(decode_image(read_file(fixture(name))).image, 1, 4, values);
    return values;
  };
  EXPECT_EQ(values_of("rgba.png"), values_of("grey.png"));
}

TEST(ImageProcessor, NamesTheKeyThatItCannotFollow) {
  for (const char* member :
       {R"("size": "large")", R"("size": {"height": 4})", R"("size": 0)", R"("resample": 6)",
        R"("size": {"shortest_edge": 4, "longest_edge": 8})", R"("do_pad": true)",
        R"("crop_size": 300, "do_center_crop": true)", R"("image_std": [1, 0, 1])",
        R"("image_mean": [1, 2])", R"("do_resize": "no")", R"("rescale_factor": "1/255")",
        R"("image_processor_type": "ConvNextImageProcessor")"}) {
    const std::string text = member;
    EXPECT_THAT(input_error_of([&] { processor_of("{" + text + "}"); }),
                HasSubstr("preprocessor_config.json: " + text.substr(0, text.find(':')) + " is "));
  }
}

TEST(ImageAugmentation, CropsWithinAnImageOfAnySize) {
  const RandomKey key(3);
  for (uint64_t trial = 0; trial < 2000; ++trial) {
    const RandomKey draw = key.child(trial);
    const ImageSize size{1 + (draw.bits(0) % 40), 1 + (draw.bits(1) % 40)};
    const Box box = random_box(size, draw);
    ASSERT_TRUE(box.left >= 0 && box.top >= 0 && box.size.width > 0 && box.size.height > 0 &&
                box.left + box.size.width <= size.width && box.top + box.size.height <= size.height)
        << size.width << " x " << size.height;
  }
}

TEST(ImageAugmentation, TakesTheMiddleOfAnImageThatNoDrawFits) {
  const Box box = random_box({1000, 30}, RandomKey(1));
  EXPECT_EQ(box.size, (ImageSize{40, 30}));
  EXPECT_EQ(box.left, 480);
}

// The means are those of 100,000 draws of torchvision's RandomResizedCrop.get_params.
TEST(ImageAugmentation, DrawsBoxesAsTorchvisionDoes) {
  constexpr int draws = 20'000;
  double width = 0;
  double height = 0;
  double left = 0;
  double top = 0;
  for (uint64_t seed = 0; seed < draws; ++seed) {
    const Box box = random_box({200, 150}, RandomKey(seed));
    width += static_cast<double>(box.size.width) / draws;
    height += static_cast<double>(box.size.height) / draws;
    left += static_cast<double>(box.left) / draws;
    top += static_cast<double>(box.top) / draws;
  }
  EXPECT_NEAR(width, 113.0, 1);
  EXPECT_NEAR(height, 108.3, 1);
  EXPECT_NEAR(left, 43.6, 1);
  EXPECT_NEAR(top, 20.8, 1);
}

TEST(ImageAugmentation, FlipsHalfOfTheImages) {
  Image ramp({64, 64});
  for (int64_t y = 0; y < 64; ++y) {
    for (int64_t x = 0; x < 64; ++x) *ramp.at(x, y) = static_cast<uint8_t>(4 * x);
  }
  int flipped = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const Image image = augmented(ramp, {2, 1}, RandomKey(seed));
    flipped += *image.at(0, 0) > *image.at(1, 0) ? 1 : 0;
  }
  EXPECT_NEAR(flipped, 200, 40);
}

}  // namespace
}  // namespace lockstep
