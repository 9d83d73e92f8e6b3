// Where a translator's sentence pairs, vocabularies and word vectors come from. The comments give
// OpenNMT's flags.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lockstep {

// Two text files of one sentence a line, or the shards that a prefix leads to.
struct CorpusFiles {
  std::string name;    // Its key under "data:", or one of -data_ids; may be empty.
  std::string source;  // Both are empty for shards: PREFIX.train_NAME.N.pt.
  std::string target;
  int64_t weight = 1;    // The corpora take turns, and this one gives so many pairs a turn.
  bool filtered = true;  // Whether `longest` applies to its text: the filtertoolong transform.
};

struct CorpusSideOptions {
  std::string vocabulary;           // -src_vocab: text or a .pt file. Empty: counted from the text.
  int64_t vocabulary_size = 50000;  // -src_vocab_size; 0 for no limit.
  int64_t min_frequency = 0;        // -src_words_min_frequency
  // In words, without <s> and </s>. Training pairs are cut first, and then left out if too long.
  std::optional<int64_t> cut_to;   // -src_seq_length_trunc
  std::optional<int64_t> longest;  // -src_seq_length
  // -pre_word_vecs_enc, -src_embeddings or -both_embeddings: a tensor in a .pt file, or GloVe's or
  // word2vec's format. The contents tell which.
  std::string vectors;
};

// -skip_empty_level: what follows when a pair is left out because a side has no words.
enum class EmptyLines : uint8_t { silent, warning, error };

struct CorpusOptions {
  // -data: PREFIX.vocab.pt, PREFIX.train.N.pt and PREFIX.valid.N.pt. These hold finished words and
  // vocabularies, so of the options below only the vectors and the names and weights apply.
  std::string prefix;
  std::vector<CorpusFiles> train;
  std::optional<CorpusFiles> validation;
  CorpusSideOptions source;
  CorpusSideOptions target;
  bool share_vocabulary = false;    // -share_vocab: one for both sides, by the source's options.
  int64_t vocabulary_multiple = 1;  // -vocab_size_multiple
  // As OpenNMT 3 lays a vocabulary out: the source too has <s> and </s>, the size counts the
  // special words, and a file's order is kept.
  bool version_3_vocabularies = false;
  bool lower = false;              // -lower
  bool filter_validation = false;  // -filter_valid
  EmptyLines empty_lines = EmptyLines::warning;
  std::string vector_format;  // -embeddings_type, "GloVe" or "word2vec"; checked if it is given.
};

}  // namespace lockstep
