#include "lockstep/data/torch_tensors.hpp"

#include <cstring>

#include "lockstep/base/error.hpp"
#include "torch_storage.hpp"

namespace lockstep {
namespace {

constexpr std::string_view rebuild_tensor = "torch._utils._rebuild_tensor";
constexpr std::string_view rebuild_parameter = "torch._utils._rebuild_parameter";
constexpr int64_t most_dimensions = 16;
constexpr size_t longest_tensor_name = 1000;
// A stride of 0 repeats values, and so lets a small file stand for a tensor of any size.
constexpr int64_t most_repeated_values = int64_t{1} << 24;
constexpr int64_t converted_at_once = int64_t{1} << 18;

std::vector<int64_t> torch_numbers(const PickleValue& list) {
  if (list.size() > most_dimensions) list.refuse("a tensor of at most 16 dimensions");
  std::vector<int64_t> numbers(list.size());
  for (int64_t i = 0; i < list.size(); ++i) numbers[i] = torch_number(list[i]);
  return numbers;
}

// In floating point, which is exact below the limit and cannot wrap above it.
bool fits_in(int64_t available, const std::vector<int64_t>& shape,
             const std::vector<int64_t>& strides) {
  if (shape.size() != strides.size()) return false;
  double count = 1;
  double last = 0;
  bool is_empty = false;
  for (size_t i = 0; i < shape.size(); ++i) {
    is_empty = is_empty || shape[i] == 0;
    count *= static_cast<double>(std::max<int64_t>(shape[i], 1));
    last += static_cast<double>(shape[i] - 1) * static_cast<double>(strides[i]);
  }
  if (is_empty) return count <= largest_torch_number;
  return last < static_cast<double>(available) &&
         count <= static_cast<double>(std::max(available, most_repeated_values));
}

bool is_contiguous(const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
  int64_t step = 1;
  for (size_t i = shape.size(); i-- > 0; step *= shape[i]) {
    if (shape[i] != 1 && strides[i] != step) return false;
  }
  return true;
}

}  // namespace

void TorchTensors::add(const std::string& name, const TorchFile& file, const PickleValue& tensor) {
  const std::string place = fmt::format("{}: {:.200}", file.file()->name(), name);
  const PickleValue plain =
      tensor.name().starts_with(rebuild_parameter) ? tensor.arguments()[0] : tensor;
  if (!plain.name().starts_with(rebuild_tensor)) plain.refuse("a dense tensor that has values");
  // (storage, offset, shape, strides, requires_grad, hooks, flags), of which old files have four.
  const PickleValue parts = plain.arguments();
  const std::optional<TorchStorage> storage = storage_named_by(parts[0]);
  if (!storage) parts[0].refuse("a tensor's storage");
  if (storage->dtype == DType::i32) {
    if (!name.ends_with("weight")) return;
    throw InputError("{} is in a {}; weights must be float32, bfloat16, float16 or float64", place,
                     storage->type);
  }
  if (parts.size() > 6 && parts[6].find("neg")) {
    throw InputError("{} is a negated view; save resolve_neg() of it", place);
  }
  const Range bytes = file.storage(storage->key);
  const int64_t offset = storage->first + torch_number(parts[1]);
  View view{.file = file.file(),
            .info = TensorInfo{name, torch_numbers(parts[2]), storage->dtype},
            .strides = torch_numbers(parts[3]),
            .start = bytes.begin + (offset * storage->element_bytes),
            .element_bytes = storage->element_bytes};
  if (!fits_in((bytes.size() / view.element_bytes) - offset, view.info.shape, view.strides)) {
    throw InputError("{} reaches beyond its storage, so the file is damaged", place);
  }
  if (is_contiguous(view.info.shape, view.strides)) view.strides.clear();
  if (!views_.emplace(name, view).second) throw InputError("{} is stored twice", place);
  tensors_.push_back(view.info);
}

std::set<std::string> TorchTensors::add_all(const TorchFile& file, const PickleValue& state) {
  std::set<std::string> names;
  for (const auto& [key, value] : state.entries()) {
    // A module may keep other things here. Sparse and quantized tensors are refused by add().
    if (value.name().find("._rebuild_") == std::string::npos) continue;
    if (key.text().size() > longest_tensor_name) key.refuse("a name of at most 1,000 bytes");
    add(*names.emplace(key.text()).first, file, value);
  }
  if (names.empty()) state.refuse("a state_dict, which is a dictionary of tensors");
  return names;
}

void TorchTensors::View::copy_elements(Range range, std::byte* to) const {
  if (strides.empty()) {
    // Not through the mapping, whose pages would count as this process's memory.
    return file->file().read_at(start + (range.begin * element_bytes), to,
                                range.size() * element_bytes);
  }
  for (int64_t element = range.begin; element < range.end; ++element, to += element_bytes) {
    int64_t stored = 0;
    int64_t rest = element;
    for (size_t i = strides.size(); i-- > 0; rest /= info.shape[i]) {
      stored += (rest % info.shape[i]) * strides[i];
    }
    std::memcpy(to, file->bytes().data() + start + (stored * element_bytes), element_bytes);
  }
}

void TorchTensors::read(const std::string& name, int64_t first, const Tensor& into) const {
  const auto found = views_.find(name);
  if (found == views_.end()) throw InputError("{}: no tensor is named {}", origin_, name);
  const View& view = found->second;
  if (first < 0 || first + into.count() > view.info.count()) {
    throw RunError("{}: {} has no elements {} to {}", origin_, name, first, first + into.count());
  }
  std::vector<double> stored(std::min(into.count(), converted_at_once));  // Room for any type.
  std::vector<float> narrowed;
  for (int64_t done = 0; done < into.count(); done += converted_at_once) {
    const Range piece{done, std::min(done + converted_at_once, into.count())};
    view.copy_elements(piece.shifted(first), reinterpret_cast<std::byte*>(stored.data()));
    const void* values = stored.data();
    if (view.element_bytes == sizeof(double)) {
      narrowed.assign(stored.begin(), stored.begin() + piece.size());
      values = narrowed.data();
    }
    convert(values, view.info.dtype, into.slice(piece).data, into.dtype, piece.size());
  }
}

}  // namespace lockstep
