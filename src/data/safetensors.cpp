#include "lockstep/data/safetensors.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/data/weight_files.hpp"
#include "safetensors_header.hpp"
#include "shard_index.hpp"

namespace lockstep {
namespace {

// Values converted at a time, so that loading needs little memory beyond the model's own.
constexpr int64_t piece_count = int64_t{1} << 18;

class Safetensors final : public WeightSource {
 public:
  explicit Safetensors(fs::path origin) : origin_(std::move(origin)) {}

  // Returns the names of all the file's tensors.
  std::set<std::string> add_file(const fs::path& path) {
    files_.push_back(File::open(path));
    std::set<std::string> names;
    for (const StoredTensor& tensor : read_safetensors_header(files_.back())) {
      names.insert(tensor.info.name);
      if (tensor.form == StoredForm::integer) continue;
      const auto [entry, is_new] =
          entries_.emplace(tensor.info.name, Entry{tensor, files_.size() - 1});
      if (!is_new) {
        throw InputError("{}: {} is also in {}", path.string(), tensor.info.name,
                         files_[entry->second.file].path().filename().string());
      }
      tensors_.push_back(tensor.info);
    }
    return names;
  }

  std::string origin() const override { return origin_; }
  const std::vector<TensorInfo>& tensors() const override { return tensors_; }

  void read(const std::string& name, int64_t first, const Tensor& into) const override {
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw InputError("{}: no tensor is named {}", origin(), name);
    const StoredTensor& stored = found->second.tensor;
    if (first < 0 || first + into.count() > stored.info.count()) {
      throw RunError("{}: cannot read elements {} to {} of {}, which has {}", origin(), first,
                     first + into.count(), name, stored.info.count());
    }
    for (int64_t done = 0; done < into.count(); done += piece_count) {
      read_piece(files_[found->second.file], stored, first + done,
                 into.slice({done, std::min(done + piece_count, into.count())}));
    }
  }

 private:
  struct Entry {
    StoredTensor tensor;
    size_t file;
  };

  static void read_piece(const File& file, const StoredTensor& stored, int64_t first,
                         const Tensor& into) {
    const DType dtype = stored.info.dtype;
    const size_t size = stored.form == StoredForm::f64 ? sizeof(double) : size_of(dtype);
    const auto read_to = [&](void* data) {
      file.read_at(stored.bytes.begin + (first * static_cast<int64_t>(size)), data,
                   into.count() * size);
    };
    if (stored.form == StoredForm::f64) {
      std::vector<double> wide(into.count());
      read_to(wide.data());
      const std::vector<float> narrow(wide.begin(), wide.end());
      convert(narrow.data(), DType::f32, into.data, into.dtype, into.count());
    } else if (dtype == into.dtype) {
      read_to(into.data);
    } else {
      std::vector<std::byte> bytes(into.count() * size);
      read_to(bytes.data());
      convert(bytes.data(), dtype, into.data, into.dtype, into.count());
    }
  }

  fs::path origin_;
  std::vector<File> files_;
  std::vector<TensorInfo> tensors_;
  std::map<std::string, Entry> entries_;
};

// The file to start from, in the order that transformers looks.
fs::path find_weights(const fs::path& folder) {
  for (const std::string_view name : {safetensors_name, safetensors_index_name}) {
    if (is_there(folder / name)) return folder / name;
  }
  for (const char* name : {"tf_model.h5", "flax_model.msgpack"}) {
    if (!is_there(folder / name)) continue;
    throw InputError(
        "{}: the weights are in {}, which Lockstep does not read; load the model in transformers "
        "and call save_pretrained to convert it",
        folder.string(), name);
  }
  throw InputError("{}: no weights: the folder has neither {} nor {}, nor an index of shards",
                   folder.string(), safetensors_name, torch_weights_name);
}

}  // namespace

std::unique_ptr<WeightSource> open_safetensors(const fs::path& folder_or_file) {
  std::error_code ignored;
  const fs::path path =
      fs::is_directory(folder_or_file, ignored) ? find_weights(folder_or_file) : folder_or_file;
  auto source = std::make_unique<Safetensors>(path);
  if (path.extension() == ".json") {
    for_each_shard(path, [&](const fs::path& shard) { return source->add_file(shard); });
  } else {
    source->add_file(path);
  }
  return source;
}

}  // namespace lockstep
