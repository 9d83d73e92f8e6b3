// Puts OpenNMT's flags of `train` together.
#include <algorithm>

#include "lockstep/base/error.hpp"
#include "opennmt_draft.hpp"
#include "opennmt_flags.hpp"

namespace lockstep {
namespace {

constexpr std::string_view train_usage = "lockstep train [-config FILE.yaml] [-flag VALUE ...]";
constexpr std::string_view translate_usage =
    "lockstep generate -model MODEL -src FILE [-flag VALUE ...]";

void take_opennmt_defaults(TrainOptions& options) {
  options.do_train = true;
  options.task.task = translation_task;
  options.batches.per_device_train_batch_size = 64;
  options.batches.per_device_eval_batch_size = 32;
  options.batches.max_steps = 100000;
  options.batches.pool_batches = 8192;
  options.batches.loss_by_example = true;
  options.optimizer.kind = OptimizerKind::sgd;
  options.optimizer.max_grad_norm = 5;
  options.schedule.kind = ScheduleKind::opennmt_stepwise;
  options.schedule.learning_rate = 1;
  options.logging.steps = 50;
  options.evaluation.steps = 10000;
  options.saving.steps = 5000;
  options.output.output_dir = "model";
}

Dialect train_dialect(OpenNmtDraft& draft) {
  take_opennmt_defaults(draft.run.options);
  Dialect dialect = dialect_over(train_table(draft.run));
  dialect.base.take("overwrite_cache");
  dialect.base.take("preprocessing_num_workers");
  dialect.base.no_effect({"overwrite_cache?", "preprocessing_num_workers"},
                         "the corpus is indexed afresh on every run");
  OptionTable& table = dialect.own;
  table.section("Flags");
  add_config_option(table);
  table.custom(
      "opennmt_version", "1|2|3", "as the flags suggest",
      "Whose defaults hold where OpenNMT-py's versions differ. Only Lockstep has this flag.");
  add_opennmt_data(table, draft);
  add_opennmt_model(table, draft);
  add_opennmt_updates(dialect, draft);
  add_opennmt_run(dialect, draft);
  add_foreign_model_options(table);
  add_foreign_run_options(table);
  return dialect;
}

// The flags with their defaults, bound to nothing that outlives this.
struct DefaultDialect {
  Draft run;
  OpenNmtDraft draft{run};
  Dialect dialect = train_dialect(draft);
};

void settle_version(OpenNmtDraft& draft) {
  int64_t& version = draft.options.version;
  if (const Setting* given = draft.find("opennmt_version")) {
    version = given->integer({.least = 1, .most = 3});
    return;
  }
  const auto any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(draft.run.given, [&](const auto& entry) {
      return std::ranges::count(names, entry.second.name) > 0;
    });
  };
  const Setting* data = draft.find("data");
  if (any_of({"hidden_size", "enc_hid_size", "dec_hid_size", "num_workers", "prefetch_factor",
              "bucket_size_init", "bucket_size_increment", "save_format", "parallel_mode"})) {
    version = 3;
  } else if (data == nullptr || !data->text().starts_with('{')) {
    version = 1;
  }
  draft.run.options.notes.push_back(fmt::format(
      "the defaults are those of OpenNMT-py {}; -opennmt_version chooses others", version));
}

// The checks that all dialects share look for Trainer's names.
void list_under_other_names(const OptionTable& table, Given& given) {
  for (const Option& option : table.options()) {
    const auto found = given.find(option.name);
    if (found == given.end()) continue;
    for (const std::string& name : option.other_names) given.emplace(name, found->second);
  }
}

}  // namespace

std::vector<Setting> OpenNmtDraft::each_of(std::string_view name) const {
  std::vector<Setting> items;
  const Setting* list = find(name);
  for (size_t i = 0; list != nullptr && i < list->words.size(); ++i) {
    items.push_back({.name = list->name, .origin = list->origin, .words = {list->words[i]}});
  }
  return items;
}

std::optional<Setting> OpenNmtDraft::unchanging(std::string_view name,
                                                std::string_view steps_name) const {
  const std::vector<Setting> values = each_of(name);
  const size_t steps = std::max<size_t>(1, each_of(steps_name).size());
  if (values.empty()) return std::nullopt;
  if (!std::ranges::all_of(values, [&](const auto& v) { return v.means(values[0].text()); })) {
    find(name)->refuse("a value that changes during the run is not supported; give one");
  }
  if (values.size() != steps) {
    find(name)->refuse(fmt::format("it needs one value for each of -{}", steps_name));
  }
  return values.front();
}

bool are_opennmt_flags(const std::vector<std::string>& arguments) {
  const auto names_a_model = [](const std::string& word) {
    return word.starts_with("--model_name") || word.starts_with("--config_name");
  };
  return std::ranges::none_of(arguments, names_a_model) &&
         is_written_for_opennmt(arguments,
                                {"config", "data", "train_src", "train_from", "save_model"},
                                [](const std::string& name) {
                                  return DefaultDialect().dialect.only_opennmt_has(name);
                                });
}

int opennmt_world_size(const std::vector<std::string>& arguments) {
  std::vector<std::string> notes;
  const Given given = read_opennmt_arguments(arguments, DefaultDialect().dialect.merged(), notes);
  const auto size = given.find("world_size");
  return size == given.end() ? 1 : static_cast<int>(size->second.integer(batch_bounds));
}

OptionTable opennmt_train_table() { return DefaultDialect().dialect.merged(); }

OptionTable read_opennmt_flags(Draft& draft, const std::vector<std::string>& arguments, int ranks) {
  // The table refers to it, and so does the result.
  const auto opennmt = std::make_shared<OpenNmtDraft>(OpenNmtDraft{draft});
  draft.options.opennmt = {opennmt, &opennmt->options};
  const Dialect dialect = train_dialect(*opennmt);
  OptionTable table = dialect.merged();
  draft.given = read_opennmt_arguments(arguments, table, draft.options.notes);
  table.apply(draft.given, draft.options.notes);
  check_world_size(*opennmt, ranks);
  settle_version(*opennmt);
  if (opennmt->options.version == 3 && ranks > 1) {
    draft.options.notes.emplace_back(
        "the gradient is that of the whole batch; OpenNMT-py 3.5 also divides it by -world_size");
  }
  inherit_optimizer_flags(*opennmt, table);
  settle_opennmt_model(*opennmt);
  settle_opennmt_data(*opennmt);
  settle_opennmt_updates(*opennmt);
  settle_opennmt_run(*opennmt);
  list_under_other_names(dialect.own, draft.given);
  return table;
}

std::string opennmt_help() {
  return fmt::format(
      "Usage: {}\n\nTrains OpenNMT's LSTM translator. A flag may have one hyphen or two.\n{}\n"
      "The flags of --help that do not name a model or its data mix with these. OpenNMT's other\n"
      "flags are noted as having no effect, or refused; --help=opennmt-markdown lists them all.\n",
      train_usage, help_of(DefaultDialect().dialect.own, "-"));
}

std::string opennmt_reference() {
  const auto one_level_down = [](std::string text) {
    for (size_t at = 0; (at = text.find("\n## ", at)) != std::string::npos;) text.insert(++at, "#");
    return text;
  };
  return fmt::format(
      "# OpenNMT's flags\n\n"
      "<!-- Made by: build/bin/lockstep train --help=opennmt-markdown > docs/opennmt-options.md -->"
      "\n\n[OpenNMT's translator](opennmt.md) explains them.\n\n"
      "## Training\n\n```\n{}\n```\n{}\n## Translating\n\n```\n{}\n```\n{}",
      train_usage, one_level_down(reference_of(DefaultDialect().dialect.own, "-")), translate_usage,
      one_level_down(reference_of(translate_table(), "-")));
}

}  // namespace lockstep
