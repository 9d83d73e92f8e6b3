#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "families.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/models/translator.hpp"

namespace lockstep {
namespace {

constexpr std::array score_names{"dot", "general", "mlp"};  // In the order of AttentionScore.
constexpr std::array encoder_types{"rnn", "brnn"};

size_t place_among(const auto& names, const ModelConfig& config, const std::string& key,
                   size_t fallback) {
  const auto found = std::ranges::find(names, config.text(key, names.at(fallback)));
  if (found == names.end()) {
    config.refuse(
        key, "Lockstep supports " + join(std::vector<std::string>(names.begin(), names.end())));
  }
  return found - names.begin();
}

// Widened as it is, 0.3F would be written as 0.30000001192092896.
double as_written(float value) { return std::stod(fmt::format("{}", value)); }

int64_t read_vocabulary_size(const ModelConfig& config, const std::string& key) {
  if (!config.has(key)) config.refuse(key, "a translator needs the size of each vocabulary");
  return config.size(key, 0);
}

void check_sizes_fit(const ModelConfig& config, const TranslatorConfig& m) {
  if (m.bidirectional && m.hidden_size % 2 != 0) {
    config.refuse("hidden_size", "it must be even, since each direction of a brnn has half");
  }
  if (m.param_init == 0 && !m.param_init_glorot) {
    config.refuse("param_init",
                  "every weight would start at 0; raise it, or set param_init_glorot");
  }
  if (m.share_embeddings && (m.source_vocabulary != m.target_vocabulary ||
                             m.source_vector_size != m.target_vector_size)) {
    config.refuse("share_embeddings",
                  fmt::format("the source's table is {} x {}, but the target's is {} x {}",
                              m.source_vocabulary, m.source_vector_size, m.target_vocabulary,
                              m.target_vector_size));
  }
  if (m.share_embeddings && m.freeze_source_vectors != m.freeze_target_vectors) {
    config.refuse("share_embeddings", "one table cannot be frozen for only one of its two sides");
  }
  if (m.share_decoder_embeddings && m.target_vector_size != m.hidden_size) {
    config.refuse("share_decoder_embeddings",
                  fmt::format("the target's vectors have size {}, but the hidden size is {}",
                              m.target_vector_size, m.hidden_size));
  }
}

}  // namespace

ModelConfig model_config_of(const TranslatorConfig& translator, const std::string& origin) {
  const TranslatorConfig& m = translator;
  const Json values{{"model_type", translator_model_type},
                    {"src_vocab_size", m.source_vocabulary},
                    {"tgt_vocab_size", m.target_vocabulary},
                    {"src_word_vec_size", m.source_vector_size},
                    {"tgt_word_vec_size", m.target_vector_size},
                    {"hidden_size", m.hidden_size},
                    {"layers", m.layers},
                    {"encoder_type", encoder_types.at(m.bidirectional ? 1 : 0)},
                    {"global_attention", score_names.at(static_cast<size_t>(m.attention))},
                    {"input_feed", m.input_feed},
                    {"bridge", m.bridge},
                    {"dropout", as_written(m.dropout)},
                    {"embedding_dropout", as_written(m.embedding_dropout)},
                    {"param_init", as_written(m.param_init)},
                    {"param_init_glorot", m.param_init_glorot},
                    {"freeze_word_vecs_enc", m.freeze_source_vectors},
                    {"freeze_word_vecs_dec", m.freeze_target_vectors},
                    {"share_embeddings", m.share_embeddings},
                    {"share_decoder_embeddings", m.share_decoder_embeddings},
                    {"pad_token_id", m.padding_id},
                    {"decoder_start_token_id", m.start_id},
                    {"eos_token_id", m.end_id}};
  return ModelConfig::of_values(values, origin);
}

TranslatorConfig read_translator(const ModelConfig& config) {
  TranslatorConfig m;
  m.source_vocabulary = read_vocabulary_size(config, "src_vocab_size");
  m.target_vocabulary = read_vocabulary_size(config, "tgt_vocab_size");
  m.source_vector_size = config.size("src_word_vec_size", m.source_vector_size);
  m.target_vector_size = config.size("tgt_word_vec_size", m.target_vector_size);
  m.hidden_size = config.size("hidden_size", m.hidden_size);
  m.layers = config.size("layers", m.layers);
  m.bidirectional = place_among(encoder_types, config, "encoder_type", 0) == 1;
  m.attention = static_cast<AttentionScore>(
      place_among(score_names, config, "global_attention", static_cast<size_t>(m.attention)));
  m.input_feed = config.flag("input_feed", m.input_feed);
  m.bridge = config.flag("bridge", m.bridge);
  m.dropout = config.probability("dropout", m.dropout);
  m.embedding_dropout = config.probability("embedding_dropout", m.embedding_dropout);
  m.param_init = config.number("param_init", m.param_init);
  m.param_init_glorot = config.flag("param_init_glorot", false);
  m.freeze_source_vectors = config.flag("freeze_word_vecs_enc", false);
  m.freeze_target_vectors = config.flag("freeze_word_vecs_dec", false);
  m.share_embeddings = config.flag("share_embeddings", false);
  m.share_decoder_embeddings = config.flag("share_decoder_embeddings", false);
  m.padding_id = read_token_id(config, "pad_token_id", m.padding_id, m.target_vocabulary);
  m.start_id = read_token_id(config, "decoder_start_token_id", m.start_id, m.target_vocabulary);
  m.end_id = read_token_id(config, "eos_token_id", m.end_id, m.target_vocabulary);
  check_sizes_fit(config, m);
  return m;
}

}  // namespace lockstep
