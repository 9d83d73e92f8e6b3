// OpenNMT's LSTM translator: what describes one, its config.json, and the names of its tensors.
//
// Its batches are those of any encoder-decoder model. The source is Batch::tokens, the decoder
// reads `target_tokens`, which begin with <s>, and the labels end in </s>.
#pragma once

#include <cstdint>
#include <string_view>

#include "lockstep/models/model.hpp"
#include "lockstep/models/model_config.hpp"
#include "lockstep/nn/global_attention.hpp"

namespace lockstep {

inline constexpr std::string_view translator_model_type = "opennmt-lstm";
inline constexpr std::string_view translator_architecture = "LstmTranslator";
inline constexpr std::string_view translation_task = "translation";

// Tensors are named as in OpenNMT-py 3's state dict: under "encoder.", "decoder." or "generator.".
// These two are [vocabulary, vector size].
inline constexpr std::string_view source_table_name =
    "encoder.embeddings.make_embedding.emb_luts.0.weight";
inline constexpr std::string_view target_table_name =
    "decoder.embeddings.make_embedding.emb_luts.0.weight";

// The defaults are OpenNMT's. A comment names the key in config.json where that is another word.
struct TranslatorConfig {
  int64_t source_vocabulary = 0;     // src_vocab_size
  int64_t target_vocabulary = 0;     // tgt_vocab_size
  int64_t source_vector_size = 500;  // src_word_vec_size
  int64_t target_vector_size = 500;  // tgt_word_vec_size
  int64_t hidden_size = 500;         // Each direction of a bidirectional encoder has half.
  int64_t layers = 2;                // Of the encoder, and of the decoder.
  bool bidirectional = false;        // encoder_type: "brnn" or "rnn"
  AttentionScore attention = AttentionScore::general;  // global_attention
  bool input_feed = true;
  bool bridge = false;

  float dropout = 0.3F;  // Between layers, and on the decoder's output.
  // On the word vectors. OpenNMT-py 1 and 2 have none, and from 3.1 on it is `dropout`.
  float embedding_dropout = 0;

  float param_init = 0.1F;         // Every weight starts uniform within this of 0,
  bool param_init_glorot = false;  // but matrices within Glorot's bound if this is set.

  bool freeze_source_vectors = false;     // freeze_word_vecs_enc
  bool freeze_target_vectors = false;     // freeze_word_vecs_dec
  bool share_embeddings = false;          // The decoder looks words up in the encoder's table.
  bool share_decoder_embeddings = false;  // The generator's matrix is the decoder's table.

  int32_t padding_id = 1;  // pad_token_id: <blank>, whose vector is not trained
  int32_t start_id = 2;    // decoder_start_token_id: <s>
  int32_t end_id = 3;      // eos_token_id: </s>

  bool operator==(const TranslatorConfig&) const = default;
};

// What build_model() takes, and saves as config.json. Errors about it name `origin`.
ModelConfig model_config_of(const TranslatorConfig& translator,
                            const std::string& origin = "the model that the flags describe");
// Refuses sizes that do not fit together.
TranslatorConfig read_translator(const ModelConfig& config);

}  // namespace lockstep
