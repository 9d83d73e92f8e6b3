#include "head_choice.hpp"

#include <algorithm>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/classes.hpp"
#include "lockstep/tasks/task_table.hpp"

namespace lockstep {
namespace {

Task task_for(const TaskOptions& options, const ModelConfig& config) {
  const std::vector<std::string> offered = tasks_of(config);
  if (!options.task.empty()) {
    if (std::ranges::count(offered, options.task) > 0) return task_named(options.task);
    throw InputError("--task {}: Lockstep trains a model of type {} for {}", options.task,
                     config.text("model_type", ""), join(offered));
  }
  for (const std::string& name : offered) {
    const Task task = task_named(name);
    if (task.recognizes != nullptr && task.recognizes(options, config)) return task;
  }
  return task_named(offered.front());
}

}  // namespace

ModelConfig HeadChoice::applied_to(const ModelConfig& config) const {
  return classes.empty() ? config : with_classes(config, classes);
}

HeadChoice choose_head(const RunContext& context, const TrainOptions& options,
                       const fs::path& config_path) {
  const Json shared = Json::parse(context.worker.ranks.agree_on_root([&] {
    const Computing computing;
    const ModelConfig config(config_path, options.model.config_overrides);
    const Task task = task_for(options.task, config);
    if (task.check != nullptr) task.check(options.task);
    std::vector<std::string> classes;
    if (task.classes != nullptr) classes = task.classes(options.task, config, options.do_train);
    return Json{{"task", task.name}, {"classes", classes}}.dump();
  }));
  return {shared.at("task").get<std::string>(),
          shared.at("classes").get<std::vector<std::string>>()};
}

}  // namespace lockstep
