// The flags of OpenNMT's translate.py, as a dialect of those of `generate`.
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "opennmt_dialect.hpp"
#include "opennmt_flags.hpp"

namespace lockstep {
namespace {

void add_files(OptionTable& table, TranslationOptions& options) {
  table.section("Translation");
  add_config_option(table);
  table.custom("model", "PATH", "", "An output folder, a checkpoint, or OpenNMT's .pt file.").form =
      Form::list;
  table.custom("src", "PATH", "", "One sentence a line, split into words as in training.");
  table.path("tgt", options.references, "The references, for BLEU and chrF.");
  table.path("output", options.text_file, "One translation a line; - is standard output.")
      .fallback = "pred.txt";
  table.add("n_best", options.search.n_best, {.least = 1, .most = 1024},
            "Write the N best translations of each sentence.");
  table.add("with_score", options.with_score, "Put a tab and the score after each.");
  table.add("verbose", options.verbose, "Also log each sentence, with its translation and score.");
  table.add("replace_unk", options.replace_unknown,
            "In place of <unk>, write the source word that was attended to most.");
  table.path("phrase_table", options.phrase_table,
             "Lines of a word, three bars and its translation, for -replace_unk to look in first.");
}

void add_search(OptionTable& table, TranslationOptions& options) {
  table.section("Search");
  table.custom("beam_size", "N", "5", "Sequences kept for each sentence.");
  table.custom("max_length", "N", "100", "The most words in a translation.");
  table.custom("min_length", "N", "0", "The fewest.");
  table.custom("length_penalty", "none|avg|wu", "none",
               "Divide a score by 1, by length^alpha, or by ((5 + length) / 6)^alpha.");
  table.custom("alpha", "X", "1 for avg, 0 for wu", "That power.");
  table.custom("block_ngram_repeat", "N", "0", "No run of N words comes twice.");
  table.add("ban_unk_token", options.ban_unknown, "Never choose <unk>.");
  table.custom("random_sampling_topk", "N", "0",
               "Draw each word from the N likeliest; -1 takes all. It needs -beam_size 1.");
  table.custom("random_sampling_topp", "X", "0", "The same, by their share of the probability.");
  table.custom("random_sampling_temp", "X", "1", "Divides the logits before a draw.");
  table.custom("seed", "N", "42", "Seeds the draws. A negative one leaves the default.");
  table.custom("batch_size", "N", "30", "Sentences that each rank translates at a time.");
  table.custom("batch_type", "sents|tokens", "sents",
               "With tokens, a 32nd of -batch_size sentences are translated at a time.");
  table.custom("precision", "fp32|fp16", "fp32", "fp16 is --fp16.");
}

void add_foreign(OptionTable& table) {
  table.no_effect({"gpu", "gpu_ranks*", "world_size", "gpu_backend", "gpu_verbose_level",
                   "master_ip", "master_port", "timeout", "parallel_mode"},
                  "each rank that is started takes a visible GPU, or the CPU if there is none");
  table.no_effect({"fp32?"}, "that is the default");
  table.no_effect({"shard_size"}, "the file is read whole");
  table.no_effect({"report_time?"}, "the time is always logged");
  table.no_effect({"max_length_ratio"}, "only -max_length limits the length");
  table.no_effect({"log_file", "log_file_level"}, "the log goes to standard error");
  table.no_effect({"beta", "stepwise_penalty?"}, "it is for -coverage_penalty");
  table.no_effect({"avg_raw_probs?"}, "it is for ensembles");
  table.no_effect({"dynamic_dict?", "share_vocab?", "self_attn_type", "src_dir", "sample_rate",
                   "window_size", "window_stride", "window", "image_channel_size",
                   "src_feats_defaults", "quant_type", "w_bit", "group_size"},
                  "it is for other models");
  table.no_effect({"src_seq_length", "tgt_seq_length"}, "every line is translated");
  add_transform_options(table);
  refuse_unless(table, {"transforms*"}, "apply them to the file beforehand");
  refuse_unless(table, {"data_type=text", "src_feats", "n_src_feats=0"}, "only words are read");
  refuse_unless(table, {"coverage_penalty=none", "ratio=0", "ignore_when_blocking*"},
                "the search has no such rule");
  refuse_unless(table, {"tgt_prefix?", "tgt_file_prefix?"},
                "a translation cannot be given a start");
  refuse_unless(
      table,
      {"report_align?", "gold_align?", "attn_debug?", "align_debug?", "dump_beam", "profile?"},
      "there is no such report; --output_file lists the position that each word attended to");
  refuse_unless(table, {"int8?", "quant_layers*"}, "quantization is not supported");
  refuse_unless(table, {"save_config"}, "no file of flags is written; keep your own, for -config");
  refuse_unless(table, {"max_sent_length"}, "use -max_length");
}

OptionTable own_table(TranslationOptions& options) {
  OptionTable table;
  add_files(table, options);
  add_search(table, options);
  add_foreign(table);
  return table;
}

// Restates OpenNMT's settings under the names of generate's own.
class Restatement {
 public:
  Restatement(Given opennmts, Given& own, std::vector<std::string>& notes)
      : opennmts_(std::move(opennmts)), own_(own), notes_(notes) {}

  const Setting* find(const char* name) const {
    const auto found = opennmts_.find(name);
    return found == opennmts_.end() ? nullptr : &found->second;
  }

  void as(const char* name, const char* own_name, std::optional<Bounds> bounds = {}) {
    const Setting* setting = find(name);
    if (setting == nullptr) return;
    if (bounds) setting->real(*bounds);
    set(*setting, own_name, setting->text());
  }

  void set(const Setting& cause, const char* own_name, const std::string& word) {
    const Setting setting{.name = cause.name, .origin = cause.origin, .words = {word}};
    if (!own_.emplace(own_name, setting).second) {
      cause.refuse(fmt::format("--{} is given too", own_name));
    }
  }

  void length_penalty(OpenNmtSearch& search) {
    const Setting* form = find("length_penalty");
    if (form == nullptr || form->choice({"none", "avg", "wu"}) == 0) {
      if (find("alpha") != nullptr)
        notes_.push_back(no_effect_note("-alpha", "there is no -length_penalty"));
      return;
    }
    search.wu_penalty = form->means("wu");
    as("alpha", "length_penalty", Bounds{.least = -8, .most = 8});
    if (find("alpha") == nullptr && !search.wu_penalty) set(*form, "length_penalty", "1");
  }

  void sampling() {
    const Setting* top_k = find("random_sampling_topk");
    const Setting* top_p = find("random_sampling_topp");
    const int64_t k = top_k != nullptr ? top_k->integer({.least = -1, .most = 1 << 30}) : 0;
    const bool by_share = top_p != nullptr && top_p->real(zero_to_one) > 0;
    if (find("seed") != nullptr && find("seed")->integer(any_number) >= 0) as("seed", "seed");
    as("random_sampling_temp", "temperature", positive);
    if (!by_share && (k == 0 || k == 1)) return;
    const Setting& cause = by_share ? *top_p : *top_k;
    if (find("beam_size") == nullptr || !find("beam_size")->means("1")) {
      cause.refuse("sampling needs -beam_size 1");
    }
    set(cause, "do_sample", "true");
    set(cause, "top_k", std::to_string(std::max<int64_t>(k, 0)));
    if (by_share) as("random_sampling_topp", "top_p");
  }

  void machine() {
    const Setting* precision = find("precision");
    if (precision != nullptr && precision->choice({"fp32", "fp16"}) == 1)
      set(*precision, "fp16", "true");
    const Setting* unit = find("batch_type");
    const bool in_tokens = unit != nullptr && unit->choice({"sents", "tokens"}) == 1;
    if (const Setting* size = find("batch_size")) {
      const int64_t sentences = ceil_div(size->integer(batch_bounds), in_tokens ? 32 : 1);
      set(*size, "batch_size", std::to_string(sentences));
    }
  }

 private:
  Given opennmts_;
  Given& own_;
  std::vector<std::string>& notes_;
};

}  // namespace

OptionTable translate_table() {
  TranslationOptions unused;
  return own_table(unused);
}

std::optional<Given> read_translate_flags(const std::vector<std::string>& arguments,
                                          const OptionTable& table, GenerateOptions& options,
                                          std::vector<std::string>& notes) {
  TranslationOptions translation;
  Dialect dialect = dialect_over(table);
  dialect.own = own_table(translation);
  if (!is_written_for_opennmt(arguments,
                              {"config", "src", "tgt", "beam_size", "replace_unk", "n_best"},
                              [&](const auto& name) { return dialect.only_opennmt_has(name); })) {
    return std::nullopt;
  }
  Given given = read_opennmt_arguments(arguments, dialect.merged(), notes);
  Given opennmts;
  for (const Option& option : dialect.own.options()) opennmts.insert(given.extract(option.name));
  dialect.own.apply(opennmts, notes);

  Restatement restate(std::move(opennmts), given, notes);
  if (const Setting* model = restate.find("model")) {
    if (model->words.size() != 1) model->refuse("ensembles are not supported; give one model");
    restate.set(*model, "model_name_or_path", find_saved_step(expand_home(model->words.front())));
  }
  restate.as("src", "input_file");
  restate.as("beam_size", "num_beams", Bounds{.least = 1, .most = 1024});
  restate.as("max_length", "max_new_tokens", positive);
  restate.as("min_length", "min_new_tokens", not_negative);
  restate.as("block_ngram_repeat", "no_repeat_ngram_size", not_negative);
  restate.length_penalty(translation.search);
  restate.sampling();
  restate.machine();
  if (!translation.replace_unknown && !translation.phrase_table.empty()) {
    notes.push_back(no_effect_note("-phrase_table", "-replace_unk is not given"));
  }
  if (translation.text_file.empty() && !given.contains("output_file") &&
      !given.contains("prompt")) {
    translation.text_file = "pred.txt";
  }
  options.batch_size = 30;
  options.translation = translation;
  return given;
}

}  // namespace lockstep
