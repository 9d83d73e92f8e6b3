// OpenNMT's flags for what one update is: its batch, its optimizer and its rate.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "documents.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/tasks/opennmt_checkpoint.hpp"
#include "opennmt_draft.hpp"

namespace lockstep {
namespace {

constexpr Bounds period_bounds{.least = 1, .most = step_bounds.most};
constexpr double default_warmup_steps = 4000;

void add_batch_flags(Dialect& dialect, BatchOptions& batches) {
  OptionTable& table = dialect.own;
  table.section("Batches");
  dialect.rename("batch_size", "per_device_train_batch_size", "Sentences or tokens on each rank.");
  table.custom("batch_type", "sents|tokens", "sents",
               "What -batch_size counts. Tokens are the pairs times the longest side of any.",
               [&batches](const Setting& setting) {
                 batches.in_tokens = setting.choice({"sents", "tokens"}) == 1;
               });
  dialect
      .rename("accum_count", "gradient_accumulation_steps", "Batches on each rank for one update.")
      .form = Form::list;
  table.last().apply = {};
  table.custom("accum_steps", "N", "0", "When each -accum_count begins. They must all be equal.")
      .form = Form::list;
  table.custom("normalization", "sents|tokens", "sents",
               "What the summed loss of all ranks is divided by.",
               [&batches](const Setting& setting) {
                 batches.loss_by_example = setting.choice({"sents", "tokens"}) == 0;
               });
  table.add("pool_factor", batches.pool_batches, batch_bounds,
            "Sort the pairs of so many global batches by length together.");
  table
      .add("bucket_size", batches.pool_examples, {.least = 1, .most = 1e9},
           "The same, counted in pairs.")
      .fallback = "";
  dialect.rename("valid_batch_size", "per_device_eval_batch_size",
                 "Validation sentences on each rank. With version 3 and -batch_type tokens, a 32nd "
                 "of it.");
}

void read_optimizer(const Setting& setting, OptimizerOptions& optimizer) {
  struct Rule {
    const char* name;
    OptimizerKind kind;
    double epsilon;
  };
  using enum OptimizerKind;
  for (const Rule& rule : {Rule{"sgd", sgd, 1e-8},
                           {"adam", adam, 1e-9},
                           {"fusedadam", adam, 1e-8},
                           {"adagrad", adagrad, 1e-10},
                           {"adadelta", adadelta, 1e-6}}) {
    if (!setting.means(rule.name)) continue;
    optimizer.kind = rule.kind;
    optimizer.epsilon = rule.epsilon;
    return;
  }
  setting.refuse("the optimizers are sgd, adam, fusedadam, adagrad and adadelta");
}

void add_optimizer_flags(Dialect& dialect, TrainOptions& options) {
  OptionTable& table = dialect.own;
  table.section("Optimizer");
  table.custom("optim", "NAME", "sgd", "sgd, adam, fusedadam, adagrad or adadelta.",
               [&options](const Setting& setting) { read_optimizer(setting, options.optimizer); });
  dialect.rename("adam_beta1", "adam_beta1", "Decay of Adam's first moment.");
  dialect.rename("adam_beta2", "adam_beta2", "Decay of Adam's second moment.");
  table.add("adagrad_accumulator_init", options.optimizer.initial_accumulator, not_negative,
            "Where Adagrad's sums of squares start.");
  dialect.rename("max_grad_norm", "max_grad_norm", "Clip the gradient to this norm. 0 does not.");
  dialect.rename("label_smoothing", "label_smoothing_factor",
                 "The share of each label that the loss spreads over the vocabulary.");
  table.custom("freeze_encoder", "", "", "Of the encoder, train only the word vectors.").form =
      Form::boolean;
  table.custom("freeze_decoder", "", "", "Of the decoder, train only those and the generator.")
      .form = Form::boolean;
  table.custom("model_dtype", "fp32|fp16", "fp32", "fp16 is --fp16.");
  table.custom("loss_scale", "X", "0", "A fixed loss scale for fp16. With 0 it adapts.");
}

void add_rate_flags(Dialect& dialect, ScheduleOptions& schedule) {
  OptionTable& table = dialect.own;
  table.section("Learning rate");
  dialect.rename("learning_rate", "learning_rate", "The rate, before any decay.");
  table.custom("decay_method", "none|noam|noamwd|rsqrt", "none",
               "Even none decays, by the next three flags; noamwd is noam times that.",
               [&schedule](const Setting& setting) {
                 using enum ScheduleKind;
                 constexpr std::array kinds{opennmt_stepwise, opennmt_noam, opennmt_noam_stepwise,
                                            opennmt_rsqrt};
                 schedule.kind = kinds[setting.choice({"none", "noam", "noamwd", "rsqrt"})];
               });
  table.add("learning_rate_decay", schedule.stepwise.factor, not_negative,
            "What each decay multiplies the rate by.");
  table.add("start_decay_steps", schedule.stepwise.start, step_bounds,
            "The step of the first decay.");
  table.add("decay_steps", schedule.stepwise.every, period_bounds, "Steps between decays.");
  dialect.rename("warmup_steps", "warmup_steps", "The warm-up of noam, noamwd and rsqrt.")
      .fallback = fmt::format("{}", default_warmup_steps);
}

void settle_batches(OpenNmtDraft& draft) {
  BatchOptions& batches = draft.run.options.batches;
  if (const auto count = draft.unchanging("accum_count", "accum_steps")) {
    batches.gradient_accumulation_steps = count->integer(batch_bounds);
  }
  if (batches.pool_examples > 0) {
    draft.run.note_no_effect({"pool_factor"}, "-bucket_size overrides it");
    batches.pool_batches = 0;
  }
  // Version 3 counts it in tokens. Its size changes no result, so a typical sentence will do.
  if (batches.in_tokens && draft.options.version == 3) {
    batches.per_device_eval_batch_size = ceil_div(batches.per_device_eval_batch_size, 32);
  }
}

void settle_optimizer(OpenNmtDraft& draft) {
  TrainOptions& options = draft.run.options;
  OptimizerOptions& optimizer = options.optimizer;
  if (optimizer.kind != OptimizerKind::adam) {
    draft.run.note_no_effect({"adam_beta1", "adam_beta2"}, "the optimizer is not Adam");
  }
  if (optimizer.kind != OptimizerKind::adagrad) {
    draft.run.note_no_effect({"adagrad_accumulator_init"}, "the optimizer is not Adagrad");
  }
  if (optimizer.kind == OptimizerKind::adadelta) optimizer.beta2 = 0.9;
  if (optimizer.kind == OptimizerKind::adam && draft.options.version == 3 &&
      draft.find("adam_epsilon") == nullptr) {
    optimizer.epsilon = 1e-8;
  }
  for (const std::string side : {"encoder", "decoder"}) {
    if (draft.is_set("freeze_" + side)) draft.options.frozen_sides.push_back(side);
  }

  const Setting* dtype = draft.find("model_dtype");
  if (dtype != nullptr && dtype->choice({"fp32", "fp16"}) == 1) draft.run.fp16 = true;
  const Setting* scale = draft.find("loss_scale");
  if (scale == nullptr || scale->real(not_negative) == 0) return;
  options.loss_scale = {.dynamic = false, .initial = scale->real(positive)};
  if (!draft.run.fp16) draft.run.note_no_effect({"loss_scale"}, "the run is not in fp16");
}

void settle_rate(OpenNmtDraft& draft) {
  using enum ScheduleKind;
  ScheduleOptions& schedule = draft.run.options.schedule;
  const auto note_no_steps = [&](const char* why) {
    draft.run.note_no_effect({"learning_rate_decay", "start_decay_steps", "decay_steps"}, why);
  };
  if (draft.find("lr_scheduler_type") != nullptr) {
    draft.run.note_no_effect({"decay_method"}, "--lr_scheduler_type overrides it");
    return note_no_steps("--lr_scheduler_type overrides it");
  }
  draft.run.note_no_effect({"warmup_ratio"}, "it is for --lr_scheduler_type");
  schedule.warmup_ratio = 0;
  if (schedule.kind == opennmt_stepwise) {
    draft.run.note_no_effect({"warmup_steps"}, "-decay_method none has no warm-up");
    schedule.warmup_steps = 0;
    return;
  }
  if (schedule.kind != opennmt_noam_stepwise) note_no_steps("-decay_method does not use it");
  const Setting* warmup = draft.find("warmup_steps");
  schedule.warmup_steps = warmup != nullptr ? warmup->real(period_bounds) : default_warmup_steps;
  if (schedule.kind == opennmt_rsqrt) return;
  schedule.model_size = draft.options.model.hidden_size;
  if (!draft.options.train_from.empty() && draft.find("rnn_size") == nullptr) {
    throw InputError("-decay_method noam divides by the root of -rnn_size, so give that too");
  }
}

}  // namespace

void add_opennmt_updates(Dialect& dialect, OpenNmtDraft& draft) {
  TrainOptions& options = draft.run.options;
  add_batch_flags(dialect, options.batches);
  add_optimizer_flags(dialect, options);
  add_rate_flags(dialect, options.schedule);
}

void inherit_optimizer_flags(OpenNmtDraft& draft, const OptionTable& table) {
  const std::string path = find_saved_step(draft.options.train_from);
  const Setting* reset = draft.find("reset_optim");
  const bool keeps_flags = reset == nullptr || reset->means("none") || reset->means("states");
  if (!keeps_flags || !is_there(path) || fs::is_directory(path)) return;
  const OpenNmtCheckpoint checkpoint = read_opennmt_checkpoint(path);
  if (checkpoint.step == 0) return;  // Its optimizer was stripped.

  const std::vector<Setting> saved = read_settings(checkpoint.options, path);
  Given inherited;
  std::vector<std::string> shown;
  const auto inherit = [&](const char* name, const char* saved_name) {
    const auto setting = std::ranges::find(saved, saved_name, &Setting::name);
    if (setting == saved.end() || setting->is_none() || draft.find(name) != nullptr) return;
    if (setting->means(std::ranges::find(table.options(), name, &Option::name)->fallback)) return;
    draft.run.given[name] = inherited[name] = *setting;
    shown.push_back(fmt::format("-{} {}", saved_name, setting->text()));
  };
  for (const char* name :
       {"optim", "learning_rate", "adam_beta1", "adam_beta2", "adagrad_accumulator_init",
        "max_grad_norm", "decay_method", "learning_rate_decay", "start_decay_steps", "decay_steps",
        "warmup_steps"}) {
    inherit(name, name);
  }
  const Setting* method = draft.find("decay_method");
  if (method != nullptr && method->text().starts_with("noam")) {
    for (const char* width : {"dec_hid_size", "dec_rnn_size"}) inherit("rnn_size", width);
  }
  table.apply(inherited, draft.run.options.notes);
  if (shown.empty()) return;
  draft.run.options.notes.push_back(fmt::format("from {}: {}", path, fmt::join(shown, " ")));
}

void settle_opennmt_updates(OpenNmtDraft& draft) {
  settle_batches(draft);
  settle_optimizer(draft);
  settle_rate(draft);
}

}  // namespace lockstep
