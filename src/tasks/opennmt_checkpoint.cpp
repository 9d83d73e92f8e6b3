#include "lockstep/tasks/opennmt_checkpoint.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/data/torch_tensors.hpp"
#include "opennmt_files.hpp"

namespace lockstep {
namespace {

// No flag of a model is near these, and a pickle can name one long value many times.
constexpr size_t longest_flag_text = 4096;
constexpr int64_t most_flag_values = 64;
constexpr size_t most_saved_flags = 2000;

std::optional<Json> plain_flag_value(const PickleValue& value) {
  if (value.is(PickleKind::none)) return Json();
  if (value.is(PickleKind::boolean)) return Json(value.integer() != 0);
  if (value.is(PickleKind::integer)) return Json(value.integer());
  if (value.is(PickleKind::real)) return Json(value.real());
  if (value.is(PickleKind::text) && value.text().size() <= longest_flag_text) {
    return Json(value.text());
  }
  return std::nullopt;
}

// Of an argparse.Namespace. What is nested, such as the corpora, says nothing of the model.
std::string saved_flags(const PickleValue& flags) {
  const auto entries = flags.entries();
  if (entries.size() > most_saved_flags) flags.refuse("at most 2,000 options");
  Json json = Json::object();
  for (const auto& [key, value] : entries) {
    const std::string name(key.text().substr(0, longest_flag_text));
    if (const auto plain = plain_flag_value(value)) json[name] = *plain;
    if (!value.is(PickleKind::sequence) || value.size() > most_flag_values) continue;
    json[name] = Json::array();
    for (int64_t i = 0; i < value.size(); ++i) {
      json[name].push_back(plain_flag_value(value[i]).value_or(Json()));
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

int64_t steps_done(const PickleValue& checkpoint) {
  const auto optimizer = checkpoint.find("optim");
  if (!optimizer) return 0;
  if (const auto next = optimizer->find("training_step")) {
    return std::max<int64_t>(next->integer(), 1) - 1;
  }
  const auto done = optimizer->find("_step");  // Up to version 0.7.
  return done ? std::max<int64_t>(done->integer(), 0) : 0;
}

std::unique_ptr<WeightSource> checkpoint_weights(const TorchFile& file, const fs::path& path) {
  const auto model = file.root().find("model");
  // With -save_format safetensors, they are beside the .pt file.
  const fs::path beside = fs::path(path).replace_extension(".safetensors");
  if (!model && is_there(beside)) return open_safetensors(beside);
  if (!model) {
    throw InputError("{}: it holds no weights, and {} is not there", path.string(),
                     beside.string());
  }
  auto tensors = std::make_unique<TorchTensors>(path);
  tensors->add_all(file, *model);
  for (const auto& [key, value] : file.root().at("generator").entries()) {
    // Before version 3, the generator is the first module of a Sequential.
    const std::string_view name = key.text().substr(key.text().starts_with("0.") ? 2 : 0, 100);
    tensors->add("generator." + std::string(name), file, value);
  }
  return tensors;
}

}  // namespace

OpenNmtCheckpoint read_opennmt_checkpoint(const fs::path& file) {
  const Computing computing;
  const TorchFile saved(file);
  const PickleValue root = saved.root();
  if (!root.find("vocab") || !root.find("opt")) {
    root.refuse(R"(a checkpoint of OpenNMT's, which has "vocab" and "opt")");
  }
  return {.vocabularies = pickled_vocabularies(saved, root.at("vocab")),
          .options = saved_flags(root.at("opt")),
          .step = steps_done(root),
          .weights = checkpoint_weights(saved, file)};
}

}  // namespace lockstep
