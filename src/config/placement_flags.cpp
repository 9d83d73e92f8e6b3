// The flags that place a model on devices: pipelines, --device_map and --max_memory.
#include <algorithm>
#include <charconv>

#include "documents.hpp"
#include "draft.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/sizes.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

// As Accelerate reads it, where a decimal unit that ends in a small b counts bits.
int64_t read_size(const Setting& setting, const std::string& text, int64_t least) {
  const std::string_view unit = std::string_view(text).substr(text.find_last_of("0123456789.") + 1);
  const int64_t per_byte = unit.size() == 2 && unit.back() == 'b' ? 8 : 1;
  const std::optional<int64_t> count = parse_bytes(text);
  if (count && *count / per_byte >= least) return *count / per_byte;
  setting.refuse(fmt::format("'{}' is not a size such as 8GiB, 500MB or a number of bytes", text));
}

// "1" or "cuda:1".
std::optional<int> read_device(std::string_view text) {
  if (text.starts_with("cuda:")) text.remove_prefix(5);
  int device = -1;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), device).ptr;
  if (end != text.data() + text.size() || device < 0) return std::nullopt;
  return device;
}

// Takes JSON, Python's {0: '8GiB'} and 0=8GiB,1=8GiB alike. A bare size has an empty key.
std::vector<std::pair<std::string, std::string>> read_pairs(const Setting& setting) {
  std::string text;
  for (const std::string& word : setting.words) text += (text.empty() ? "" : ",") + word;
  std::erase_if(text, [](char letter) {
    return std::string_view("{}\"' \n").find(letter) != std::string_view::npos;
  });
  std::vector<std::pair<std::string, std::string>> pairs;
  for (size_t begin = 0; begin < text.size();) {
    const std::string item = text.substr(begin, text.find(',', begin) - begin);
    begin += item.size() + 1;
    const size_t divider = item.find_last_of("=:");
    if (item.empty()) continue;
    pairs.emplace_back(divider == std::string::npos ? "" : item.substr(0, divider),
                       item.substr(divider + 1));
  }
  return pairs;
}

void read_max_memory(const Setting& setting, PlacementOptions& placement) {
  std::map<int, int64_t> by_device;
  for (const auto& [key, size] : read_pairs(setting)) {
    if (key == "cpu") {
      placement.max_cpu_memory = read_size(setting, size, 0);  // 0 forbids offloading.
      continue;
    }
    const std::optional<int> device =
        key.empty() ? static_cast<int>(by_device.size()) : read_device(key);
    if (!device) setting.refuse(fmt::format("'{}' is neither a device's number nor cpu", key));
    if (!by_device.emplace(*device, read_size(setting, size, 1)).second) {
      setting.refuse(fmt::format("device {} is given twice", *device));
    }
  }
  for (const auto& [device, bytes] : by_device) {
    if (device != std::ssize(placement.max_memory)) {
      setting.refuse(
          fmt::format("device {} is missing; device N is rank N's", placement.max_memory.size()));
    }
    placement.max_memory.push_back(bytes);
  }
  if (by_device.empty() && !placement.max_cpu_memory) setting.refuse("it gives no size");
  placement.automatic = true;
}

void read_device_map(const Setting& setting, PlacementOptions& placement) {
  for (const char* word : {"auto", "balanced", "balanced_low_0", "sequential"}) {
    if (!setting.means(word)) continue;
    placement.automatic = true;
    return;
  }
  if (setting.means("cpu") || setting.means("cuda") || read_device(setting.text())) {
    setting.refuse("each rank has one device, and --device chooses its kind; leave the map out");
  }
  for (const Setting& entry : read_leaves(setting)) {
    const std::optional<int> device = read_device(entry.text());
    if (!device) {
      entry.refuse(
          "expected a device's number; to keep state in the host's memory, use --offload_optimizer "
          "or --offload_param");
    }
    placement.device_map[entry.name] = *device;
  }
  if (placement.device_map.empty()) setting.refuse("it places nothing");
}

}  // namespace

void add_placement_options(OptionTable& table, Draft& draft) {
  table.section("Pipelines and memory caps");
  PlacementOptions& placement = draft.options.placement;
  table.add("pipeline_parallel_size", draft.options.parallel.pipeline_parallel_size, batch_bounds,
            "Cut the model into this many stages. The ranks form replicas of that pipeline.");
  table.custom("device_map", "auto|JSON", "",
               "auto chooses the fastest layout that fits. A map of modules to devices gives a "
               "pipeline's stages.",
               [&placement](const Setting& setting) { read_device_map(setting, placement); });
  table
      .custom(
          "max_memory", "SIZE", "what is free",
          "The most that a rank may use: 8GiB, or 0=8GiB,1=16GiB. It chooses a layout that fits.",
          [&placement](const Setting& setting) { read_max_memory(setting, placement); })
      .form = Form::list;
  table.no_effect({"no_split_module_classes*"},
                  "no block is ever split, whatever its class is called");
}

void settle_placement(Draft& draft, int ranks) {
  const PlacementOptions& placement = draft.options.placement;
  ParallelOptions& parallel = draft.options.parallel;
  int64_t& stages = parallel.pipeline_parallel_size;
  std::string source = fmt::format("--pipeline_parallel_size {}", stages);
  if (!placement.device_map.empty()) {
    int64_t devices = 0;
    for (const auto& [name, device] : placement.device_map)
      devices = std::max(devices, int64_t{device} + 1);
    if (draft.find("pipeline_parallel_size") != nullptr && stages != devices) {
      throw InputError("{} contradicts --device_map, which has {}", source,
                       counted(devices, "device"));
    }
    stages = devices;
    source = fmt::format("--device_map with {}", counted(devices, "device"));
  }
  if (ranks % stages != 0) {
    throw InputError(
        "{} needs a multiple of {} ranks, and there {}; start it with mpirun -np {} or srun -n {}",
        source, stages, ranks == 1 ? "is 1" : fmt::format("are {}", ranks), stages, stages);
  }
  if (stages > 1 && (parallel.offload_optimizer || parallel.offload_param)) {
    throw InputError("{} cannot be combined with offloading", source);
  }
  if (const int64_t caps = std::ssize(placement.max_memory); caps > 0 && ranks % caps != 0) {
    throw InputError(
        "--max_memory names {}, which needs a multiple of {} ranks, not {}; each rank has one "
        "device",
        counted(caps, "device"), caps, ranks);
  }
}

}  // namespace lockstep
