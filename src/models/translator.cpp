// OpenNMT's LSTM translator: an encoder, an attending decoder and a generator.
#include "lockstep/models/translator.hpp"

#include <cmath>

#include "families.hpp"
#include "lockstep/nn/recurrent.hpp"

namespace lockstep {
namespace {

// A recurrence sets no limit, so this is merely the largest size that a config may give.
constexpr int64_t longest_sentence = 1 << 24;

// The generator is most of the work, and each chunk of its logits packs the whole matrix anew.
constexpr int64_t most_generator_logits = 1 << 25;

RecurrentSettings recurrence_of(const TranslatorConfig& m, Side side) {
  return {.inputs = side == Side::source ? m.source_vector_size : m.target_vector_size,
          .hidden = m.hidden_size,
          .layers = m.layers,
          .word_dropout = m.embedding_dropout,
          .dropout = m.dropout};
}

// It is a group of its own, which several units may use.
struct WordTable {
  Embedding words;
  int group;

  WordVectors operator()(Tape& tape, Side side) const {
    const Batch& batch = tape.pass().batch();
    return {words(tape, side == Side::source ? batch.tokens : batch.target_tokens, side),
            words.table().trainable()};
  }
};

WordTable add_word_table(Model& model, const TranslatorConfig& m, Side side) {
  const bool is_source = side == Side::source;
  const std::string_view tensor = is_source ? source_table_name : target_table_name;
  const std::string name(tensor.substr(0, tensor.rfind('.')));
  ParameterGroup& group =
      *model.groups.emplace_back(std::make_unique<ParameterGroup>(ParameterGroup{.name = name}));
  Embedding words(group, name, is_source ? m.source_vocabulary : m.target_vocabulary,
                  recurrence_of(m, side).inputs, {.zero_row = m.padding_id});
  group.slots.back().frozen = is_source ? m.freeze_source_vectors : m.freeze_target_vectors;
  return {std::move(words), static_cast<int>(model.groups.size()) - 1};
}

class SentenceEncoder final : public Unit {
 public:
  SentenceEncoder(ParameterGroup& group, const TranslatorConfig& m, WordTable table)
      : table_(std::move(table)),
        lstm_(group, group.name, recurrence_of(m, Side::source), m.bidirectional ? 2 : 1,
              m.bridge) {}

  Var forward(Var start) const override { return lstm_(table_(*start.tape, Side::source)); }

 private:
  WordTable table_;
  LstmEncoder lstm_;
};

class SentenceDecoder final : public Unit {
 public:
  SentenceDecoder(ParameterGroup& group, const TranslatorConfig& m, WordTable table)
      : table_(std::move(table)),
        settings_(recurrence_of(m, Side::target)),
        lstm_(group, group.name, settings_, m.attention, m.input_feed) {}

  Var forward(Var encoded) const override {
    return lstm_(encoded, table_(*encoded.tape, Side::target));
  }
  int64_t input_rows(const Batch& batch) const override {
    return LstmEncoder::output_rows(batch, settings_);
  }

 private:
  WordTable table_;
  RecurrentSettings settings_;
  LstmDecoder lstm_;
};

class WordGenerator final : public Unit {
 public:
  WordGenerator(ParameterGroup& group, const TranslatorConfig& m, const Parameter& table)
      : head_(VocabularyHead(
                  m.share_decoder_embeddings
                      ? table
                      : group.add({{"generator.weight", {m.target_vocabulary, m.hidden_size}}}),
                  most_generator_logits)
                  .with_bias(group.add({{"generator.bias", {m.target_vocabulary}, {}, false}}))) {}

  Var forward(Var x) const override {
    x.side = Side::target;
    return head_(x);
  }
  int64_t input_rows(const Batch& batch) const override { return std::ssize(batch.target_tokens); }

 private:
  VocabularyHead head_;
};

// OpenNMT overwrites every layer's own first values, the padding's vector too.
void set_first_values(const Model& model, const TranslatorConfig& m) {
  for (const auto& group : model.groups) {
    for (Slot& slot : group->slots) {
      slot.initializer = {.bound = m.param_init};
      if (!m.param_init_glorot || slot.shape.size() == 1) continue;
      slot.initializer.bound = std::sqrt(6 / static_cast<float>(slot.shape[0] + slot.shape[1]));
    }
  }
}

}  // namespace

Model build_translator(const ModelConfig& config) {
  const TranslatorConfig m = read_translator(config);
  Model model{.architecture = std::string(translator_architecture),
              .limits = {.vocabulary = m.target_vocabulary,
                         .positions = longest_sentence,
                         .decoder_start = m.start_id,
                         .source_vocabulary = m.source_vocabulary},
              .cache = LstmDecoder::cache_shape(recurrence_of(m, Side::target)),
              .width = m.hidden_size};
  const WordTable source = add_word_table(model, m, Side::source);
  model.add_unit<SentenceEncoder>("encoder", m, source);
  model.units.back().groups.push_back(source.group);
  const WordTable target = m.share_embeddings ? source : add_word_table(model, m, Side::target);
  model.add_unit<SentenceDecoder>("decoder", m, target);
  model.units.back().groups.push_back(target.group);
  model.add_unit<WordGenerator>("generator", m, target.words.table());

  if (m.share_embeddings) model.tied_names.emplace(target_table_name, source_table_name);
  if (m.share_decoder_embeddings) {
    model.units.back().groups.push_back(target.group);
    model.tied_names.emplace("generator.weight",
                             m.share_embeddings ? source_table_name : target_table_name);
  }
  set_first_values(model, m);
  return model;
}

}  // namespace lockstep
