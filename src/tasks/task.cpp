#include "lockstep/tasks/task.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/tasks/task_table.hpp"

namespace lockstep {

std::unique_ptr<Dataset> load_dataset(Split split, const TaskOptions& options,
                                      const Tokenizer& tokenizer, const ModelLimits& limits,
                                      Log& log) {
  const Task task = task_named(options.task.empty() ? task_names().front() : options.task);
  if (task.load == nullptr) throw InputError("--task {} does not read text", task.name);
  return task.load(split, options, tokenizer, limits, log);
}

}  // namespace lockstep
