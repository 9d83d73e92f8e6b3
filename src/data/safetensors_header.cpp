#include "safetensors_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/safetensors.hpp"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int64_t length_bytes = 8;
constexpr uint64_t longest_header = 100'000'000;  // The format's own limit.
constexpr uint64_t largest_number = uint64_t{1} << 60;

struct StoredType {
  std::string_view name;
  int64_t size;
  DType dtype = DType::i32;
  StoredForm form = StoredForm::integer;
};

constexpr auto stored_types = std::to_array<StoredType>({
    {"F32", 4, DType::f32, StoredForm::as_listed},
    {"BF16", 2, DType::bf16, StoredForm::as_listed},
    {"F16", 2, DType::f16, StoredForm::as_listed},
    {"F64", 8, DType::f32, StoredForm::f64},
    {"I32", 4},
    {"U32", 4},
    {"I64", 8},
    {"U64", 8},
    {"I16", 2},
    {"U16", 2},
    {"I8", 1},
    {"U8", 1},
    {"BOOL", 1},
});

[[noreturn]] void fail_as_truncated(const File& file, int64_t needed) {
  throw InputError("{}: the file is truncated: it has {} of {} bytes; download or copy it again",
                   file.path().string(), format_count(file.size()), format_count(needed));
}

// What a file is, when it does not begin as safetensors files do.
std::string_view likely_contents(std::string_view start) {
  if (start.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer; run \"git lfs pull\" in its folder to fetch the weights";
  }
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\x02")) {
    return "it looks like a PyTorch file; convert it with transformers' save_pretrained";
  }
  if (start.starts_with('<')) return "it looks like a web page; download it again";
  return "it does not begin with a header";
}

std::string read_header_text(const File& file) {
  const int64_t size = file.size();
  std::string start(std::min<int64_t>(size, 32), '\0');
  file.read_at(0, start.data(), start.size());
  if (size <= length_bytes) {
    throw InputError("{}: the file is truncated: it has only {}; download or copy it again",
                     file.path().string(), counted(size, "byte"));
  }
  uint64_t length = 0;
  std::memcpy(&length, start.data(), length_bytes);
  if (length > longest_header || start[length_bytes] != '{') {
    throw InputError("{}: not a safetensors file: {}", file.path().string(),
                     likely_contents(start));
  }
  const int64_t end = length_bytes + static_cast<int64_t>(length);
  if (end > size) fail_as_truncated(file, end);
  std::string text(length, '\0');
  file.read_at(length_bytes, text.data(), text.size());
  return text;
}

std::vector<int64_t> read_sizes(const Json& entry, const char* key, const std::string& place) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= largest_number;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    throw InputError("{}: \"{}\" is not a list of sizes", place, key);
  }
  return list->get<std::vector<int64_t>>();
}

const StoredType& read_type(const Json& entry, const std::string& name, const std::string& place) {
  const auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string()) throw InputError("{}: no \"dtype\"", place);
  const auto text = field->get<std::string>();
  const auto* type = std::ranges::find(stored_types, text, &StoredType::name);
  // Leaving a quantized weight out, as other integers are, would start it from random values.
  if (type == stored_types.end() ||
      (type->form == StoredForm::integer && name.ends_with("weight"))) {
    throw InputError("{}: its type is {}; weights must be F32, BF16, F16 or F64, not quantized",
                     place, text);
  }
  return *type;
}

StoredTensor read_entry(const std::string& name, const Json& entry, const std::string& place) {
  const StoredType& type = read_type(entry, name, place);
  std::vector<int64_t> shape = read_sizes(entry, "shape", place);
  const std::vector<int64_t> offsets = read_sizes(entry, "data_offsets", place);
  if (offsets.size() != 2) throw InputError("{}: \"data_offsets\" is not a begin and end", place);
  const Range bytes{offsets[0], offsets[1]};
  int64_t needed = type.size;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(needed, size, &needed)) {
      throw InputError("{}: the shape {} is too large", place, format_shape(shape));
    }
  }
  if (needed != bytes.size()) {
    throw InputError("{}: {} of shape {} takes {} bytes, but its offsets span {}", place, type.name,
                     format_shape(shape), format_count(needed), format_count(bytes.size()));
  }
  return {{name, std::move(shape), type.dtype}, type.form, bytes};
}

void check_layout(const File& file, std::span<const StoredTensor> tensors, int64_t data_begin) {
  int64_t end = data_begin;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.bytes.begin != end) {
      throw InputError("{}, tensor {}: its data {} the data before it", file.path().string(),
                       tensor.info.name,
                       tensor.bytes.begin < end ? "overlaps" : "leaves a gap after");
    }
    end = tensor.bytes.end;
  }
  if (end > file.size()) fail_as_truncated(file, end);
  if (end < file.size()) {
    throw InputError("{}: the file is damaged: it has {} after the last tensor",
                     file.path().string(), counted(file.size() - end, "byte"));
  }
}

}  // namespace

std::vector<StoredTensor> read_safetensors_header(const File& file) {
  const std::string text = read_header_text(file);
  const Json header = parse_json(text, file.path().string() + ", header");
  const int64_t data_begin = length_bytes + std::ssize(text);
  std::vector<StoredTensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    tensors.push_back(
        read_entry(name, entry, fmt::format("{}, tensor {}", file.path().string(), name)));
    tensors.back().bytes = tensors.back().bytes.shifted(data_begin);
  }
  std::ranges::stable_sort(tensors, {}, [](const StoredTensor& tensor) {
    return std::pair(tensor.bytes.begin, tensor.bytes.end);
  });
  check_layout(file, tensors, data_begin);
  return tensors;
}

std::string safetensors_header(std::span<const TensorInfo> tensors) {
  Json header;
  header["__metadata__"]["format"] = "pt";
  int64_t offset = 0;
  for (const TensorInfo& tensor : tensors) {
    if (header.contains(tensor.name)) throw RunError("two tensors are named {}", tensor.name);
    const StoredType& type = *std::ranges::find(stored_types, tensor.dtype, &StoredType::dtype);
    const int64_t end = offset + (tensor.count() * type.size);
    header[tensor.name] = {
        {"dtype", type.name}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  // Readers that map the file want the data aligned.
  text.resize(ceil_div(std::ssize(text), length_bytes) * length_bytes, ' ');
  const auto length = std::bit_cast<std::array<char, length_bytes>>(uint64_t{text.size()});
  return std::string(length.begin(), length.end()) + text;
}

}  // namespace lockstep
