#include "torch_storage.hpp"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

struct StorageType {
  std::string_view name;
  int64_t element_bytes;
  DType dtype = DType::i32;
};

constexpr auto storage_types = std::to_array<StorageType>({
    {"FloatStorage", 4, DType::f32},
    {"DoubleStorage", 8, DType::f32},
    {"HalfStorage", 2, DType::f16},
    {"BFloat16Storage", 2, DType::bf16},
    {"LongStorage", 8},
    {"IntStorage", 4},
    {"ShortStorage", 2},
    {"CharStorage", 1},
    {"ByteStorage", 1},
    {"BoolStorage", 1},
    {"ComplexFloatStorage", 8},
    {"ComplexDoubleStorage", 16},
    {"QInt8Storage", 1},
    {"QUInt8Storage", 1},
    {"QInt32Storage", 4},
    {"UntypedStorage", 1},
});

}  // namespace

int64_t torch_number(const PickleValue& value) {
  const int64_t number = value.integer();
  if (number < 0 || number > largest_torch_number) value.refuse("a size from 0 to 2^48");
  return number;
}

// The id is ("storage", class, key, device, count), and before PyTorch 1.6 has a view after that.
std::optional<TorchStorage> storage_named_by(const PickleValue& reference) {
  if (!reference.is(PickleKind::reference)) reference.refuse("a tensor's storage");
  const PickleValue id = reference.arguments();
  if (!id[0].is_text("storage")) return std::nullopt;
  std::string name = id[1].name();
  name.erase(0, name.rfind('.') + 1);
  const auto* const type = std::ranges::find(storage_types, name, &StorageType::name);
  if (type == storage_types.end()) id[1].refuse("a known type of storage");
  const bool is_view = id.size() > 5 && !id[5].is(PickleKind::none);
  return TorchStorage{.key = id[2].text(),
                      .type = name,
                      .element_bytes = type->element_bytes,
                      .dtype = type->dtype,
                      .count = torch_number(id[4]),
                      .first = is_view ? torch_number(id[5][1]) : 0};
}

}  // namespace lockstep
