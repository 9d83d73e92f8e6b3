#include "split_source.hpp"

#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

SplitSource checked(SplitSource source, std::string_view file_flag, std::string_view limit_flag) {
  if (source.file.empty()) throw InputError("no data: {} is not given", file_flag);
  if (source.max_samples && *source.max_samples < 1) {
    throw InputError("{} must be at least 1, but is {}", limit_flag, *source.max_samples);
  }
  return source;
}

}  // namespace

SplitSource source_of(Split split, const TaskOptions& options) {
  if (split == Split::train) {
    return checked({options.train_file, options.max_train_samples}, "--train_file",
                   "--max_train_samples");
  }
  if (split == Split::validation) {
    return checked({options.validation_file, options.max_eval_samples}, "--validation_file",
                   "--max_eval_samples");
  }
  return checked({options.test_file, options.max_predict_samples}, "--test_file",
                 "--max_predict_samples");
}

}  // namespace lockstep
