#include "lockstep/train/named_inputs.hpp"

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/named_dataset.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/models/tuning.hpp"

namespace lockstep {
namespace {

// What the data set gives a run. A split that it is not asked for is empty.
struct DatasetSources {
  std::string train;
  std::string validation;
  std::string test;
  bool has_image_folders = false;
  bool holds_out = false;  // It has no validation split.
};

// With `takes_any`, whichever of the three splits there are.
DatasetSources find_sources(const TrainOptions& options, bool takes_any, Log& log) {
  const DatasetOptions& dataset = options.dataset;
  const TaskOptions& task = options.task;
  const auto name_if = [&](bool is_wanted, const std::string& given, const char* usual) {
    return is_wanted || takes_any ? (given.empty() ? usual : given) : "";
  };
  const std::string train =
      name_if(options.do_train && task.train_file.empty(), dataset.train_split, "train");
  const std::string validation = name_if(options.do_eval && task.validation_file.empty(),
                                         dataset.validation_split, "validation");
  const std::string test =
      name_if(options.do_predict && task.test_file.empty(), dataset.test_split, "test");
  std::vector<std::string> wanted{train, validation, test};
  std::erase(wanted, "");
  if (wanted.empty()) return {};
  LocatedDataset located = locate_dataset(dataset, wanted, options.hub, log);

  const auto split_source = [&](const std::string& name, std::string_view role) -> std::string {
    if (const auto found = located.sources.find(name); found != located.sources.end()) {
      log.info("the {} split of {} is {}", name, dataset.name, found->second);
      return found->second;
    }
    if (name.empty() || (takes_any && name == role)) return "";
    throw InputError("{} has no split named {}; --{}_split_name chooses one of: {}", dataset.name,
                     name, role, join(located.splits));
  };
  DatasetSources sources{.train = split_source(train, "train")};
  sources.holds_out = !takes_any && !validation.empty() && dataset.validation_split.empty() &&
                      !located.sources.contains(validation);
  if (!sources.holds_out) sources.validation = split_source(validation, "validation");
  sources.test = split_source(test, "test");
  if (sources.holds_out) {
    log.info("note: {} has no split named validation; --validation_split_name chooses one of: {}",
             dataset.name, join(located.splits));
  }
  if (sources.holds_out && train.empty() && task.train_file.empty()) {
    const std::string shared = name_if(true, dataset.train_split, "train");
    located = locate_dataset(dataset, {shared}, options.hub, log);
    sources.train = split_source(shared, "train");
  }
  sources.has_image_folders = located.has_image_folders;
  return sources;
}

void use_sources(TrainOptions& options, const DatasetSources& sources) {
  TaskOptions& task = options.task;
  const auto use = [&](const std::string& source, std::string& file, std::string& folder) {
    if (source.empty()) return;
    file = source;
    if (sources.has_image_folders) folder = source;
  };
  use(sources.train, task.train_file, task.images.train_dir);
  use(sources.validation, task.validation_file, task.images.validation_dir);
  use(sources.test, task.test_file, task.images.test_dir);
  task.hold_out_validation = sources.holds_out;
  if (options.do_eval) task.seq2seq.columns_from = task.validation_file;
  if (options.do_train) task.seq2seq.columns_from = task.train_file;
}

void download_model(const TrainOptions& options, Log& log) {
  const auto fetch = [&](const std::string& name, ModelFiles wanted) {
    return locate_model(name, wanted, options.hub, log);
  };
  const ModelOptions& given = options.model;
  std::string base = given.model_name_or_path;
  if (!base.empty()) {
    const fs::path folder = fetch(base, ModelFiles::weights);
    log.info("the model {} is in {}", base, folder.string());
    if (fs::exists(folder / adapter_config_name)) {
      base = read_adapter_config(folder / adapter_config_name).base_model;
      log.info("its base {} is in {}", base, fetch(base, ModelFiles::weights).string());
    }
  }
  const std::string& config = given.config_name.empty() ? base : given.config_name;
  const bool of_images =
      !config.empty() && ModelConfig(fetch(config, ModelFiles::config), given.config_overrides)
                                 .text("model_type", "") == "vit";
  const auto fetch_preparer = [&](std::string name, bool is_needed, ModelFiles files,
                                  std::string_view what) {
    if (name.empty() && is_needed) name = base.empty() ? config : base;
    if (!name.empty()) log.info("the {} of {} is in {}", what, name, fetch(name, files).string());
  };
  fetch_preparer(given.tokenizer_name, !of_images, ModelFiles::tokenizer, "tokenizer");
  fetch_preparer(options.task.images.processor_name, of_images, ModelFiles::image_processor,
                 "image processor");
}

}  // namespace

TrainOptions with_dataset_files(const RunContext& context, TrainOptions options) {
  if (options.dataset.name.empty()) return options;
  context.phase.name = "finding the data set";
  const Json shared = Json::parse(context.worker.ranks.agree_on_root([&] {
    const Computing computing;
    const DatasetSources found = find_sources(options, /*takes_any=*/false, context.log);
    return Json::array({found.train, found.validation, found.test, found.has_image_folders,
                        found.holds_out})
        .dump();
  }));
  use_sources(options, {shared[0], shared[1], shared[2], shared[3], shared[4]});
  return options;
}

void download_inputs(const TrainOptions& options, Log& log) {
  download_model(options, log);
  if (options.dataset.name.empty()) return;
  find_sources(options, !options.do_train && !options.do_eval && !options.do_predict, log);
}

}  // namespace lockstep
