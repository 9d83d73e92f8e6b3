// What the flags' parser asks of parts that the fuzzer leaves out, since they need the models.
#include "lockstep/base/error.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"
#include "lockstep/data/named_dataset.hpp"
#include "lockstep/tasks/opennmt_checkpoint.hpp"
#include "lockstep/tasks/task_table.hpp"

namespace lockstep {

// The pt fuzzer has such files.
OpenNmtCheckpoint read_opennmt_checkpoint(const fs::path& file) {
  throw InputError("{}: not read here", file.string());
}

std::vector<CheckpointEntry> list_checkpoints(const fs::path& /*output_dir*/) { return {}; }

std::string flags_of_dataset(const DatasetOptions& dataset) { return dataset.name; }

std::vector<std::string> task_names() { return {"causal-lm", "seq2seq"}; }

Task task_named(std::string_view name) { return {.holds_out_validation = name == "causal-lm"}; }

}  // namespace lockstep
