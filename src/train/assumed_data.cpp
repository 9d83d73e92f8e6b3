#include "assumed_data.hpp"

#include <stdexcept>

#include "lockstep/base/wording.hpp"
#include "lockstep/tasks/task_table.hpp"

namespace lockstep {
namespace {

class AssumedData final : public Dataset {
 public:
  AssumedData(int64_t examples, int64_t tokens, int64_t target_tokens)
      : examples_(examples), tokens_(tokens), target_tokens_(target_tokens) {}

  int64_t size() const override { return examples_; }
  int64_t tokens(int64_t /*id*/) const override { return tokens_ + target_tokens_; }
  int64_t target_tokens(int64_t /*id*/) const override { return target_tokens_; }
  std::string describe() const override {
    const std::string length = counted(tokens_, "token");
    return target_tokens_ == 0 ? length
                               : fmt::format("{} and a target of {}", length, target_tokens_);
  }

  int64_t targets(int64_t /*id*/) const override { refuse(); }
  Batch batch(std::span<const int64_t> /*ids*/) const override { refuse(); }
  std::vector<std::string> metric_names() const override { refuse(); }
  Metrics score(const Outputs& /*outputs*/, const fs::path& /*folder*/,
                const std::string& /*prefix*/) const override {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("assumed data has only sizes"); }

  int64_t examples_;
  int64_t tokens_;
  int64_t target_tokens_;
};

}  // namespace

std::unique_ptr<Dataset> assume_data(const Model& model, const TaskOptions& options,
                                     int64_t examples) {
  const ExampleLengths longest = task_named(model.task).longest(options, model.limits);
  return std::make_unique<AssumedData>(examples, longest.tokens, longest.target_tokens);
}

}  // namespace lockstep
