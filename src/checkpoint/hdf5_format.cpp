#include "hdf5_format.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "hdf5_handle.hpp"

namespace lockstep {
namespace {

constexpr uint32_t format_version = 1;
constexpr const char* version_attribute = "lockstep_format_version";
constexpr const char* crc_attribute = "crc32";

void silence_error_stack() { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

// HDF5 has no 16-bit floats of its own, but can describe them, and h5py reads the description.
Hdf5Handle stored_type(DType dtype) {
  Hdf5Handle type(H5Tcopy(H5T_IEEE_F32LE));
  if (size_of(dtype) == 2) {
    const size_t exponent = dtype == DType::f16 ? 5 : 8;
    checked(H5Tset_fields(*type, 15, 15 - exponent, exponent, 0, 15 - exponent));
    checked(H5Tset_precision(*type, 16));
    checked(H5Tset_size(*type, 2));
    checked(H5Tset_ebias(*type, (size_t{1} << (exponent - 1)) - 1));
  }
  return type;
}

void write_attribute(hid_t object, const char* name, uint32_t value) {
  const Hdf5Handle scalar(H5Screate(H5S_SCALAR));
  const Hdf5Handle attribute(
      H5Acreate2(object, name, H5T_STD_U32LE, *scalar, H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(*attribute, H5T_NATIVE_UINT32, &value));
}

// Absent unless there is such an attribute and it holds one value.
std::optional<uint32_t> read_attribute(hid_t object, const char* name) {
  if (checked(H5Aexists(object, name)) == 0) return std::nullopt;
  const Hdf5Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  const Hdf5Handle space(H5Aget_space(*attribute));
  if (H5Sget_simple_extent_npoints(*space) != 1) return std::nullopt;
  uint32_t value = 0;
  checked(H5Aread(*attribute, H5T_NATIVE_UINT32, &value));
  return value;
}

// A write that fails inside HDF5 hangs the job or crashes it at exit, so the library never gets to
// see the disk: it builds the file in `image`. Datasets are placed but not filled, and all metadata
// fits in one block at the start, so the image stays small.
Hdf5Handle create_in_memory(std::string& image, std::span<const TensorInfo> tensors) {
  H5FD_file_image_callbacks_t callbacks{};
  callbacks.image_realloc = [](void*, size_t size, H5FD_file_image_op_t, void* memory) -> void* {
    try {
      static_cast<std::string*>(memory)->resize(size);
    } catch (const std::exception&) {
      return nullptr;
    }
    return static_cast<std::string*>(memory)->data();
  };
  callbacks.image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; };
  callbacks.udata_copy = [](void* memory) { return memory; };
  callbacks.udata_free = [](void*) -> herr_t { return 0; };
  callbacks.udata = &image;

  constexpr int64_t page = 4096;
  int64_t metadata = 2 * page;
  for (const TensorInfo& info : tensors) metadata += 1024 + (4 * std::ssize(info.name));

  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(*access, /*increment=*/1, /*backing_store=*/false));
  checked(H5Pset_file_image_callbacks(*access, &callbacks));
  checked(H5Pset_meta_block_size(*access, ceil_div(metadata, page) * page));
  checked(H5Pset_small_data_block_size(*access, 1));
  // From this version of the format on, every piece of metadata has a checksum.
  checked(H5Pset_libver_bounds(*access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  const Hdf5Handle creation(H5Pcreate(H5P_FILE_CREATE));
  checked(H5Pset_obj_track_times(*creation, false));
  // The library first tries to read a file of this name, so it is one that cannot exist.
  return Hdf5Handle(H5Fcreate("/dev/null/layout", H5F_ACC_TRUNC, *creation, *access));
}

// Returns the dataset's offset in the file.
int64_t add_dataset(hid_t file, const TensorInfo& info, uint32_t crc) {
  if (info.name.empty() || info.name.find('/') != std::string::npos) {
    throw RunError("'{}' cannot be the name of a tensor in an HDF5 file", info.name);
  }
  const std::vector<hsize_t> shape(info.shape.begin(), info.shape.end());
  const Hdf5Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
  const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_alloc_time(*creation, H5D_ALLOC_TIME_EARLY));
  checked(H5Pset_fill_time(*creation, H5D_FILL_TIME_NEVER));
  checked(H5Pset_obj_track_times(*creation, false));
  const Hdf5Handle dataset(H5Dcreate2(file, info.name.c_str(), *stored_type(info.dtype), *space,
                                      H5P_DEFAULT, *creation, H5P_DEFAULT));
  write_attribute(*dataset, crc_attribute, crc);
  return info.count() > 0 ? checked(static_cast<int64_t>(H5Dget_offset(*dataset))) : 0;
}

std::vector<std::string> names_in(hid_t file) {
  H5G_info_t group{};
  checked(H5Gget_info(file, &group));
  std::vector<std::string> names;
  names.reserve(group.nlinks);
  const auto keep = [](hid_t, const char* name, const H5L_info_t*, void* found) -> herr_t {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  // Any other order has HDF5 1.10 build a table, which it frees wrongly if the file is damaged.
  checked(H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, keep, &names));
  return names;
}

StoredDataset read_dataset(hid_t file, const std::string& name, const fs::path& path) {
  const Hdf5Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const Hdf5Handle space(H5Dget_space(*dataset));
  std::vector<hsize_t> shape(checked(H5Sget_simple_extent_ndims(*space)));
  checked(H5Sget_simple_extent_dims(*space, shape.data(), nullptr));
  StoredDataset stored{.info = {name, {shape.begin(), shape.end()}, DType::i32}};

  const Hdf5Handle type(H5Dget_type(*dataset));
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    if (checked(H5Tequal(*type, *stored_type(dtype))) > 0) stored.info.dtype = dtype;
  }
  const auto refuse = [&](std::string_view cause) {
    return InputError("{}: tensor '{}' {}", path.string(), name, cause);
  };
  if (stored.info.dtype == DType::i32) throw refuse("is not f32, bf16 or f16");
  if (stored.info.count() > 0) stored.offset = static_cast<int64_t>(H5Dget_offset(*dataset));
  if (stored.offset < 0) throw refuse("is chunked, compressed or unwritten; it must be contiguous");
  const std::optional<uint32_t> crc = read_attribute(*dataset, crc_attribute);
  if (!crc) throw refuse("has no crc32 attribute");
  stored.crc = *crc;
  return stored;
}

std::vector<StoredDataset> read_datasets(const fs::path& path) {
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  // A finished file never changes, and many cluster file systems have no locks.
  checked(H5Pset_file_locking(*access, false, true));
#endif
  const Hdf5Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
  const std::optional<uint32_t> version = read_attribute(*file, version_attribute);
  if (!version) throw InputError("{}: this HDF5 file was not written by Lockstep", path.string());
  if (*version > format_version) {
    throw InputError(
        "{}: the format is version {}, and this Lockstep reads up to {}; use a newer one",
        path.string(), *version, format_version);
  }
  std::vector<StoredDataset> index;
  for (const std::string& name : names_in(*file)) index.push_back(read_dataset(*file, name, path));
  return index;
}

}  // namespace

FileLayout lay_out_hdf5(std::span<const TensorInfo> tensors, std::span<const uint32_t> crcs) {
  silence_error_stack();
  FileLayout layout;
  try {
    Hdf5Handle file = create_in_memory(layout.head, tensors);
    write_attribute(*file, version_attribute, format_version);
    for (size_t i = 0; i < tensors.size(); ++i) {
      layout.offsets.push_back(add_dataset(*file, tensors[i], crcs[i]));
    }
    hsize_t size = 0;
    checked(H5Fget_filesize(*file, &size));
    layout.size = static_cast<int64_t>(size);
    file.close();
  } catch (const Hdf5Error& error) {
    throw RunError("cannot lay out an HDF5 file: {}", error.what());
  }
  const auto under_head = [&](int64_t at) { return at > 0 && at < std::ssize(layout.head); };
  if (std::ranges::any_of(layout.offsets, under_head)) {
    throw RunError("cannot lay out an HDF5 file: the library put metadata after the first tensor");
  }
  return layout;
}

std::vector<StoredDataset> read_hdf5_index(const fs::path& path) {
  const int64_t size = File::open(path).size();  // Names the cause better than HDF5 does.
  silence_error_stack();
  std::vector<StoredDataset> index;
  try {
    index = read_datasets(path);
  } catch (const Hdf5Error& error) {
    if (std::string_view(error.what()).starts_with("truncated")) {
      throw InputError("{}: the file is truncated: it ends at byte {}", path.string(), size);
    }
    throw InputError("{}: damaged, or not an HDF5 file: {}", path.string(), error.what());
  }
  std::ranges::sort(index, {}, [](const StoredDataset& stored) {
    return std::tie(stored.offset, stored.info.name);
  });
  return index;
}

}  // namespace lockstep
