// OpenNMT's flags that describe the model, from the user or from one of its checkpoints.
#include <algorithm>

#include "documents.hpp"
#include "lockstep/base/error.hpp"
#include "opennmt_draft.hpp"

namespace lockstep {
namespace {

constexpr Bounds width_bounds{.least = 1, .most = 1 << 16};
constexpr Bounds layer_bounds{.least = 1, .most = 1 << 10};

// A flag for both sides wins over those for one, unless it is left at -1.
std::pair<int64_t, int64_t> sizes_of_sides(OpenNmtDraft& draft, const char* both,
                                           const char* source, const char* target, int64_t fallback,
                                           Bounds bounds) {
  if (const Setting* given = draft.find(both); given != nullptr && !given->means("-1")) {
    draft.run.note_no_effect({source, target}, fmt::format("-{} overrides it", given->name));
    return {given->integer(bounds), given->integer(bounds)};
  }
  const auto size_of_side = [&](const char* name) {
    return draft.find(name) != nullptr ? draft.find(name)->integer(bounds) : fallback;
  };
  return {size_of_side(source), size_of_side(target)};
}

int64_t size_of_both(OpenNmtDraft& draft, const char* both, const char* source, const char* target,
                     int64_t fallback, Bounds bounds) {
  const auto [encoder, decoder] = sizes_of_sides(draft, both, source, target, fallback, bounds);
  if (encoder == decoder) return encoder;
  throw InputError(
      "-{} is {} and -{} is {}, but the encoder's last state is the decoder's first; give -{}",
      source, encoder, target, decoder, both);
}

void add_sizes(OptionTable& table) {
  table.custom("layers", "N", "", "Sets both of the next two.");
  table.custom("enc_layers", "N", "2", "The encoder's layers.");
  table.custom("dec_layers", "N", "2", "The decoder's layers, which must be as many.");
  table.custom("rnn_size", "N", "", "Sets both of the next two.").also("hidden_size");
  table.custom("enc_rnn_size", "N", "500", "The encoder's state; each direction of brnn has half.")
      .also("enc_hid_size");
  table.custom("dec_rnn_size", "N", "500", "The decoder's state, which must be as wide.")
      .also("dec_hid_size");
  table.custom("word_vec_size", "N", "", "Sets both of the next two.");
  table.custom("src_word_vec_size", "N", "500", "The width of a source word's vector.");
  table.custom("tgt_word_vec_size", "N", "500", "The width of a target word's vector.");
}

void add_kinds(OptionTable& table, TranslatorConfig& model) {
  table.custom("encoder_type", "rnn|brnn", "rnn", "An LSTM in one direction, or in both.",
               [&model](const Setting& setting) {
                 model.bidirectional = setting.means("brnn");
                 if (model.bidirectional || setting.means("rnn")) return;
                 setting.refuse("only the LSTM encoders rnn and brnn are supported");
               });
  table.custom("global_attention", "dot|general|mlp", "general",
               "How the decoder's state scores a source word.", [&model](const Setting& setting) {
                 if (setting.means("none")) setting.refuse("a decoder must have attention");
                 model.attention =
                     static_cast<AttentionScore>(setting.choice({"dot", "general", "mlp"}));
               });
  table.add("input_feed", model.input_feed, "The decoder also reads its own last output.")
      .value_name = "0|1";
  table.last().fallback = "1";
  table.add("bridge", model.bridge,
            "Put a layer between the encoder's last state and the decoder's first.");
  table.add("share_embeddings", model.share_embeddings,
            "One table of vectors for both sides. It needs a shared vocabulary.");
  table.add("share_decoder_embeddings", model.share_decoder_embeddings,
            "The generator's matrix is the target's table.");
}

}  // namespace

void add_opennmt_model(OptionTable& table, OpenNmtDraft& draft) {
  table.section("Model");
  TranslatorConfig& model = draft.options.model;
  add_sizes(table);
  add_kinds(table, model);
  table
      .custom("dropout", "X", "0.3",
              "Between layers and on the decoder's output; with version 3, on the vectors too.")
      .form = Form::list;
  table.custom("dropout_steps", "N", "0", "When each -dropout begins. They must all be equal.")
      .form = Form::list;
  table.custom("param_init", "X", "0.1", "Every weight starts uniform within this of 0.",
               [&model](const Setting& setting) {
                 model.param_init = static_cast<float>(setting.real({.least = 0, .most = 1e3}));
               });
  table.add("param_init_glorot", model.param_init_glorot, "Matrices start within Glorot's bound.");
  table.add("fix_word_vecs_enc", model.freeze_source_vectors, "Do not train the source's table.")
      .also("freeze_word_vecs_enc");
  table.add("fix_word_vecs_dec", model.freeze_target_vectors, "Do not train the target's table.")
      .also("freeze_word_vecs_dec");
}

void settle_opennmt_model(OpenNmtDraft& draft) {
  TranslatorConfig& model = draft.options.model;
  model.layers =
      size_of_both(draft, "layers", "enc_layers", "dec_layers", model.layers, layer_bounds);
  model.hidden_size = size_of_both(draft, "rnn_size", "enc_rnn_size", "dec_rnn_size",
                                   model.hidden_size, width_bounds);
  std::tie(model.source_vector_size, model.target_vector_size) =
      sizes_of_sides(draft, "word_vec_size", "src_word_vec_size", "tgt_word_vec_size",
                     model.source_vector_size, width_bounds);
  if (const auto dropout = draft.unchanging("dropout", "dropout_steps")) {
    model.dropout = static_cast<float>(dropout->real(zero_to_below_one));
  }
  if (draft.options.version == 3) model.embedding_dropout = model.dropout;
}

void add_foreign_model_options(OptionTable& table) {
  refuse_unless(table, {"decoder_type=rnn", "rnn_type=LSTM", "model_task=seq2seq"},
                "of OpenNMT's models only the LSTM translator is supported");
  refuse_unless(table, {"model_type=text", "data_type=text"}, "only text is translated");
  refuse_unless(table, {"brnn?"}, "write -encoder_type brnn");
  refuse_unless(table, {"copy_attn?"},
                "copy attention is not supported; 'lockstep generate -replace_unk' copies the "
                "source words that the model lacks");
  refuse_unless(table, {"coverage_attn?", "lambda_coverage=0"}, "coverage is not supported");
  refuse_unless(table, {"context_gate"}, "context gates are not supported");
  refuse_unless(table, {"global_attention_function=softmax", "generator_function=softmax"},
                "sparsemax is not supported");
  refuse_unless(table, {"position_encoding?"}, "it is for Transformers, which are not supported");
  refuse_unless(table, {"n_src_feats=0", "src_feats_vocab"}, "word features are not supported");
  refuse_unless(table, {"lambda_align=0"}, "only Transformers learn alignments");
  refuse_unless(table, {"decoder_start_token=<s>"}, "the decoder always starts from <s>");
  refuse_unless(table, {"lora_layers*", "lora_embedding?", "quant_layers*"},
                "the translator has no adapters and no quantized layers");
}

TranslatorConfig translator_of_flags(std::string_view json, const std::string& origin) {
  Draft run;
  OpenNmtDraft draft{run};
  OptionTable table;
  add_opennmt_model(table, draft);
  add_foreign_model_options(table);
  for (Setting& setting : read_settings(json, origin)) {
    if (setting.name == "enc_hid_size") draft.options.version = 3;
    // OpenNMT derives `brnn` from the encoder's type, and a schedule of dropout has run its course.
    if (setting.is_none() || setting.name == "brnn" || setting.name == "dropout_steps") continue;
    if (setting.name == "dropout" && setting.words.size() > 1)
      setting.words = {setting.words.back()};
    for (const Option& option : table.options()) {
      if (option.name == setting.name || std::ranges::count(option.other_names, setting.name) > 0) {
        run.given[option.name] = setting;
      }
    }
  }
  table.apply(run.given, run.options.notes);
  settle_opennmt_model(draft);
  return draft.options.model;
}

}  // namespace lockstep
