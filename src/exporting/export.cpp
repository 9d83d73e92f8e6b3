#include "lockstep/exporting/export.hpp"

#include <array>

#include "destination.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/sizes.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/models/tuning.hpp"
#include "merge.hpp"
#include "shards.hpp"

namespace lockstep {
namespace {

// In the order of DType.
constexpr std::array<std::string_view, 3> torch_types{"float32", "bfloat16", "float16"};

void refuse_same_folder(const fs::path& read, const fs::path& destination) {
  if (std::error_code ignored; !fs::equivalent(read, destination, ignored)) return;
  throw InputError("{}: the export reads from this folder; give another to write to",
                   destination.string());
}

void edit_json(StoredModel& model, std::string_view name, const auto& edit) {
  std::string& text = model.files.find(name)->second;
  const std::string origin = model.folder / name;
  Json json = parse_json(text, origin);
  if (!json.is_object()) throw InputError("{}: expected an object", origin);
  edit(json);
  text = json.dump(2) + "\n";
}

// transformers 4 reads only torch_dtype; 5 reads either, and prefers dtype.
void state_type(StoredModel& model, DType dtype) {
  edit_json(model, model_config_name, [&](Json& config) {
    const std::string_view name = torch_types.at(static_cast<size_t>(dtype));
    if (config.contains("torch_dtype") || !config.contains("dtype")) config["torch_dtype"] = name;
    if (config.contains("dtype")) config["dtype"] = name;
  });
}

void state_base_model(StoredModel& adapter, const ExportOptions& options, Log& log) {
  const std::string& given = options.base_model;
  edit_json(adapter, adapter_config_name, [&](Json& config) {
    Json& base = config["base_model_name_or_path"];
    if (!given.empty()) base = fs::exists(given) ? fs::canonical(given).string() : given;
    if (!base.is_string()) return;
    if (std::error_code ignored;
        fs::equivalent(base.get<std::string>(), options.destination, ignored)) {
      throw InputError(
          "{}: the adapter would replace its own base model there; give another folder",
          options.destination.string());
    }
    if (!is_checkpoint(base.get<std::string>())) return;
    log.warn(
        "PEFT cannot load the base model, the checkpoint {}; export that too, and name it with "
        "--base_model",
        base.get<std::string>());
  });
}

std::vector<ShardFile> plan_files(const StoredModel& model, std::optional<DType> dtype,
                                  std::optional<int64_t> most_bytes) {
  std::vector<TensorInfo> tensors = model.weights->tensors();
  for (TensorInfo& info : tensors) info.dtype = dtype.value_or(info.dtype);
  std::vector<ShardFile> shards =
      plan_shards(tensors, most_bytes.value_or(model.is_adapter ? INT64_MAX : default_shard_bytes));
  if (!model.is_adapter) return shards;
  if (shards.size() > 1) {
    throw InputError("--max_shard_size: the adapter is larger, and PEFT reads it only as one file");
  }
  shards.front().name = adapter_weights_name;
  return shards;
}

void write_files(const StoredModel& model, std::span<const ShardFile> shards,
                 const Destination& destination, Log& log) {
  for (const auto& [name, text] : model.files) write_file(destination.staged() / name, text);
  if (shards.size() > 1) {
    write_file(destination.staged() / safetensors_index_name, shard_index_text(shards));
  }
  for (const ShardFile& shard : shards) {
    log.info("writing {} ({})", shard.name, format_bytes(shard.bytes));
    write_shard(destination.staged(), shard, *model.weights);
  }
  destination.publish(shards.size() > 1 ? safetensors_index_name : shards.front().name);
}

}  // namespace

void export_model(const ExportOptions& options, Log& log) {
  // Before the source is verified, which takes long for a large one.
  refuse_same_folder(options.source, options.destination);
  const Destination destination(options.destination, options.overwrite);
  if (destination.warning()) log.warn("{}", *destination.warning());

  StoredModel model = open_stored_model(options.source);
  if (!model.is_adapter && (options.merge || !options.base_model.empty())) {
    throw InputError("{}: {} holds a whole model and no adapter",
                     options.merge ? "--merge" : "--base_model", options.source.string());
  }
  std::optional<DType> dtype = options.dtype;
  if (options.merge) {
    model = merge_into_base(std::move(model), options, log);
    refuse_same_folder(model.folder, options.destination);
    dtype = dtype.value_or(model.dtype);
  }
  if (model.is_adapter) {
    model.files.erase(std::string(model_config_name));
    state_base_model(model, options, log);
  } else {
    model.files.erase(std::string(base_config_name));
    state_type(model, dtype.value_or(model.dtype));
  }

  write_files(model, plan_files(model, dtype, options.max_shard_bytes), destination, log);
  if (!model.is_adapter && !has_tokenizer(model.files)) log.warn("there is no tokenizer to copy");
  log.info("exported the {} to {}: {} in {}", model.is_adapter ? "adapter" : "model",
           options.destination.string(), counted(std::ssize(model.weights->tensors()), "tensor"),
           name_of(dtype.value_or(model.dtype)));
}

int64_t parse_shard_size(std::string_view text) {
  if (const int64_t bytes = parse_bytes(text).value_or(0); bytes > 0) return bytes;
  throw InputError("--max_shard_size {}: expected a size such as 5GB, 500MB or 2GiB",
                   without_tokens(text));
}

DType parse_stored_type(std::string_view text) {
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
    if (text == torch_types.at(static_cast<size_t>(dtype)) || text == name_of(dtype)) return dtype;
  }
  throw InputError("--dtype {}: expected float32, bfloat16 or float16", without_tokens(text));
}

}  // namespace lockstep
