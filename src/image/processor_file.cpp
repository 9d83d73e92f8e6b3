// Reads preprocessor_config.json as transformers' processors for ViT and DeiT do.
#include <algorithm>
#include <functional>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/image/processor.hpp"

namespace lockstep {
namespace {

class ProcessorFile {
 public:
  explicit ProcessorFile(const fs::path& file) : file_(file), values_(read_json_object(file)) {}

  ImageProcessor read() const {
    const bool is_deit = is_for_deit();
    ImageProcessor processor;
    if (flag("do_pad", false)) refuse("do_pad", "Lockstep does not pad images");
    if (flag("do_resize", true)) {
      read_size(get("size", is_deit ? 256 : 224), processor);
      processor.resampling = resampling(is_deit ? Resampling::bicubic : Resampling::bilinear);
    }
    if (flag("do_center_crop", is_deit)) {
      processor.centre_crop = size_in("crop_size", get("crop_size", 224));
      check_crop(processor);
    } else if (const auto edge = processor.shortest_edge) {
      processor.centre_crop = {*edge, *edge};  // As run_image_classification.py makes it square.
    }
    if (flag("do_rescale", true)) {
      const Json factor = get("rescale_factor", 1.0 / 255);
      if (!factor.is_number() || factor <= 0) refuse("rescale_factor", "expected a number above 0");
      processor.rescale = factor;
    }
    if (flag("do_normalize", true)) {
      processor.mean = by_channel("image_mean");
      processor.deviation = by_channel("image_std");
      if (std::ranges::min(processor.deviation) <= 0) refuse("image_std", "it must be above 0");
    }
    return processor;
  }

 private:
  [[noreturn]] void refuse(const std::string& key, std::string_view cause) const {
    throw InputError("{}: \"{}\" is {}; {}", file_.string(), key,
                     values_.contains(key) ? values_[key].dump() : "absent", cause);
  }

  Json get(const std::string& key, const Json& fallback) const {
    const Json value = values_.value(key, Json());
    return value.is_null() ? fallback : value;
  }

  bool flag(const std::string& key, bool fallback) const {
    const Json value = get(key, fallback);
    if (!value.is_boolean()) refuse(key, "expected true or false");
    return value;
  }

  // Other processors read the same keys in other ways, and have steps of their own.
  bool is_for_deit() const {
    for (const char* key : {"image_processor_type", "feature_extractor_type"}) {
      const Json type = get(key, nullptr);
      if (type.is_null()) continue;
      const std::string name = type.is_string() ? type.get<std::string>() : "";
      if (name.starts_with("DeiT")) return true;
      if (name.starts_with("ViTImage") || name.starts_with("ViTFeature")) return false;
      refuse(key, "Lockstep supports ViTImageProcessor and DeiTImageProcessor");
    }
    return false;
  }

  int64_t length_in(const std::string& key, const Json& value) const {
    constexpr int64_t longest = 1 << 13;
    if (!value.is_number_integer() || value < 1 || value > longest) {
      refuse(key, fmt::format("expected a number of pixels up to {}, or a height and a width{}",
                              longest, key == "size" ? ", or a shortest_edge alone" : ""));
    }
    return value;
  }

  ImageSize size_in(const std::string& key, const Json& value) const {
    if (value.is_array() && value.size() == 2) {
      return {length_in(key, value[1]), length_in(key, value[0])};
    }
    if (!value.is_object()) return {length_in(key, value), length_in(key, value)};
    return {length_in(key, value.value("width", Json())),
            length_in(key, value.value("height", Json()))};
  }

  void read_size(const Json& size, ImageProcessor& processor) const {
    const auto has = [&](const char* part) { return size.contains(part) && !size[part].is_null(); };
    if (has("shortest_edge") && !has("longest_edge")) {
      processor.shortest_edge = length_in("size", size["shortest_edge"]);
    } else {
      processor.resize_to = size_in("size", size);
    }
  }

  void check_crop(const ImageProcessor& processor) const {
    const ImageSize crop = *processor.centre_crop;
    const auto edge = processor.shortest_edge;
    const ImageSize room = edge ? ImageSize{*edge, *edge} : processor.resize_to.value_or(crop);
    if (crop.width > room.width || crop.height > room.height) {
      refuse("crop_size", "it must lie within \"size\", since Lockstep does not pad images");
    }
  }

  Resampling resampling(Resampling fallback) const {
    const Json number = get("resample", static_cast<int>(fallback));
    if (!number.is_number_integer() || number < 0 || number > 5) {
      refuse("resample", "expected the number of one of Pillow's filters, from 0 to 5");
    }
    return static_cast<Resampling>(number.get<int>());
  }

  std::array<float, Image::channels> by_channel(const std::string& key) const {
    Json numbers = get(key, 0.5);
    if (!numbers.is_array()) numbers = Json::array({numbers});
    if (numbers.size() == 1) numbers = Json::array({numbers[0], numbers[0], numbers[0]});
    if (numbers.size() != Image::channels ||
        !std::all_of(numbers.begin(), numbers.end(), std::mem_fn(&Json::is_number))) {
      refuse(key, "expected a number, or one for each of 3 channels");
    }
    return numbers.get<std::array<float, Image::channels>>();
  }

  fs::path file_;
  Json values_;
};

}  // namespace

ImageProcessor ImageProcessor::read(const fs::path& file) { return ProcessorFile(file).read(); }

}  // namespace lockstep
