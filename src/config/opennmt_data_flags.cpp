// OpenNMT's flags for corpora, vocabularies and word vectors, with those of its preprocess.py.
#include <algorithm>
#include <array>

#include "documents.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"
#include "opennmt_draft.hpp"

namespace lockstep {
namespace {

constexpr Bounds word_count_bounds{.least = 0, .most = 1 << 30};
constexpr Bounds sentence_bounds{.least = 1, .most = 1 << 24};
constexpr Bounds weight_bounds{.least = 1, .most = 1e6};

void add_list(OptionTable& table, const char* name, const char* value_name, const char* help) {
  table.custom(name, value_name, "", help).form = Form::list;
}

void add_corpora(OptionTable& table, CorpusOptions& corpus) {
  table.section("Data");
  table.custom("data", "PREFIX", "",
               "What stands before .vocab.pt, .train.0.pt and .valid.0.pt. In YAML it may instead "
               "hold corpora, each with path_src, path_tgt, weight and transforms; the one called "
               "valid is for validation.");
  add_list(table, "train_src", "PATH...", "Source text, one sentence a line, in place of -data.");
  add_list(table, "train_tgt", "PATH...", "The target text of each.");
  table.custom("valid_src", "PATH", "", "Source text for validation.");
  table.custom("valid_tgt", "PATH", "", "Its target text.");
  add_list(table, "data_ids", "NAME...", "The names of several corpora.");
  table.last().also("train_ids");
  add_list(table, "data_weights", "N...", "How many pairs each of those gives in its turn.");
  add_list(table, "transforms", "NAME...",
           "For the corpora that name none. Only filtertoolong is supported.");
  table
      .add("src_seq_length", corpus.source.longest, sentence_bounds,
           "Leave out training pairs with a longer source. In YAML it needs filtertoolong.")
      .fallback = "50, 200 or 192, by version";
  table
      .add("tgt_seq_length", corpus.target.longest, sentence_bounds,
           "The same for targets. Version 3 counts <s> and </s>.")
      .fallback = "the same";
  table.add("src_seq_length_trunc", corpus.source.cut_to, sentence_bounds,
            "Cut sources to N words.");
  table.add("tgt_seq_length_trunc", corpus.target.cut_to, sentence_bounds,
            "Cut targets to N words.");
  table.add("filter_valid", corpus.filter_validation, "Leave out long validation pairs too.");
  table.add("lower", corpus.lower, "Put the text into lower case.");
  table.choice("skip_empty_level", corpus.empty_lines, {"silent", "warning", "error"},
               "What follows when a side of a pair is empty.");
}

void add_words(OptionTable& table, CorpusOptions& corpus) {
  table.section("Vocabularies and word vectors");
  table.path("src_vocab", corpus.source.vocabulary,
             "A word a line, with or without its count. Without it, the training text is counted.");
  table.path("tgt_vocab", corpus.target.vocabulary, "The same for the target.");
  table.add("src_vocab_size", corpus.source.vocabulary_size, word_count_bounds,
            "Keep the N most frequent words. Version 3's default is 32768.");
  table.add("tgt_vocab_size", corpus.target.vocabulary_size, word_count_bounds,
            "The same for the target.");
  table.add("src_words_min_frequency", corpus.source.min_frequency, word_count_bounds,
            "Leave out rarer words.");
  table.add("tgt_words_min_frequency", corpus.target.min_frequency, word_count_bounds,
            "The same for the target.");
  table.add("vocab_size_multiple", corpus.vocabulary_multiple, {.least = 1, .most = 1 << 16},
            "Fill a vocabulary up to a multiple of N. Version 3's default is 8.");
  table.add("share_vocab", corpus.share_vocabulary, "One vocabulary for both sides.");
  table
      .path("pre_word_vecs_enc", corpus.source.vectors,
            "The source's first vectors: a tensor in a .pt file, or GloVe's or word2vec's format.")
      .also("src_embeddings");
  table.path("pre_word_vecs_dec", corpus.target.vectors, "The same for the target.")
      .also("tgt_embeddings");
  table.custom("both_embeddings", "PATH", "", "One file of vectors for both sides.");
  table.custom("embeddings_type", "GloVe|word2vec", "", "Checked against the file, if it is given.",
               [&corpus](const Setting& setting) {
                 const std::vector<std::string> formats{"GloVe", "word2vec"};
                 corpus.vector_format = formats[setting.choice(formats)];
               });
}

CorpusFiles read_corpus(const Setting& entry, bool filtered) {
  const std::string origin = fmt::format("{}.{}", entry.origin, entry.name);
  if (entry.is_list || !entry.text().starts_with('{')) {
    throw InputError("{}: expected the keys path_src and path_tgt", origin);
  }
  CorpusFiles files{.name = entry.name, .filtered = filtered};
  for (Setting& key : read_settings(entry.text(), origin)) {
    if (key.is_none() || key.means("")) {
      if (key.is_list && key.name == "transforms") files.filtered = false;
      continue;
    }
    for (std::string& word : key.words) unquote(word);
    if (key.name == "path_src") {
      files.source = key.path();
    } else if (key.name == "path_tgt") {
      files.target = key.path();
    } else if (key.name == "weight") {
      files.weight = key.integer(weight_bounds);
    } else if (key.name == "transforms") {
      files.filtered = filters_by_length(key);
    } else {
      key.refuse("a corpus takes only path_src, path_tgt, weight and transforms");
    }
  }
  if (files.source.empty() || files.target.empty()) {
    throw InputError("{}: a corpus needs both path_src and path_tgt", origin);
  }
  return files;
}

void read_corpora(OpenNmtDraft& draft, const Setting& data, bool filtered) {
  CorpusOptions& corpus = draft.options.corpus;
  for (const Setting& entry : read_settings(data.text(), data.label())) {
    const CorpusFiles files = read_corpus(entry, filtered);
    if (entry.name != "valid") {
      corpus.train.push_back(files);
      continue;
    }
    corpus.validation = files;
    corpus.filter_validation = corpus.filter_validation || files.filtered;
    corpus.validation->filtered = corpus.filter_validation;
  }
  if (corpus.train.empty()) throw InputError("{}: it has no corpus to train on", data.label());
  draft.run.note_no_effect({"data_ids", "data_weights"}, "each corpus has its name and weight");
  if (!corpus.filter_validation && std::ranges::none_of(corpus.train, &CorpusFiles::filtered)) {
    draft.run.note_no_effect({"src_seq_length", "tgt_seq_length"},
                             "no corpus has the filtertoolong transform");
  }
}

// The corpora of version 1: text files, or the named parts of a prefix.
void read_lists(OpenNmtDraft& draft) {
  const std::vector<Setting> sources = draft.each_of("train_src");
  const size_t count = sources.empty() ? draft.each_of("data_ids").size() : sources.size();
  const auto one_each = [&](const char* name, bool is_needed) {
    std::vector<Setting> values = draft.each_of(name);
    if (values.size() == std::max<size_t>(count, 1) || (values.empty() && !is_needed))
      return values;
    throw InputError("-{} needs one value for each {}, and has {}", name,
                     sources.empty() ? "of -data_ids" : "file of -train_src", values.size());
  };
  const std::vector<Setting> targets = one_each("train_tgt", !sources.empty());
  const std::vector<Setting> names = one_each("data_ids", false);
  const std::vector<Setting> weights = one_each("data_weights", false);
  for (size_t i = 0; i < count; ++i) {
    draft.options.corpus.train.push_back(
        {.name = names.empty() || names[i].is_none() ? "" : names[i].text(),
         .source = sources.empty() ? "" : sources[i].path(),
         .target = sources.empty() ? "" : targets[i].path(),
         .weight = weights.empty() ? 1 : weights[i].integer(weight_bounds)});
  }
}

void settle_corpora(OpenNmtDraft& draft) {
  CorpusOptions& corpus = draft.options.corpus;
  const Setting* data = draft.find("data");
  const bool has_text = draft.find("train_src") != nullptr || draft.find("train_tgt") != nullptr;
  if ((data != nullptr) == has_text || (data != nullptr && data->text().empty())) {
    throw InputError(
        "give the data in one way: -train_src and -train_tgt, a -data prefix, or a -config file "
        "with corpora under data:");
  }
  if (has_text && draft.find("train_src") == nullptr)
    throw InputError("-train_tgt needs -train_src");
  const Setting* transforms = draft.find("transforms");
  const bool filtered = transforms != nullptr && filters_by_length(*transforms);
  if (data != nullptr && data->text().starts_with('{')) {
    read_corpora(draft, *data, filtered);
  } else {
    read_lists(draft);
    if (data != nullptr) corpus.prefix = data->path();
  }
  const Setting* source = draft.find("valid_src");
  const Setting* target = draft.find("valid_tgt");
  if ((source == nullptr) != (target == nullptr)) {
    throw InputError("give both -valid_src and -valid_tgt, or neither");
  }
  if (source != nullptr) corpus.validation = {.source = source->path(), .target = target->path()};
}

void take_defaults_of_version(OpenNmtDraft& draft) {
  CorpusOptions& corpus = draft.options.corpus;
  const int64_t version = draft.options.version;
  const int64_t longest = std::array{50, 200, 192}.at(version - 1);
  corpus.source.longest = corpus.source.longest.value_or(longest);
  corpus.target.longest = corpus.target.longest.value_or(longest) - (version == 3 ? 2 : 0);
  if (version < 3) return;
  corpus.version_3_vocabularies = true;
  if (draft.find("src_vocab_size") == nullptr) corpus.source.vocabulary_size = 32768;
  if (draft.find("tgt_vocab_size") == nullptr) corpus.target.vocabulary_size = 32768;
  if (draft.find("vocab_size_multiple") == nullptr) corpus.vocabulary_multiple = 8;
}

void settle_words(OpenNmtDraft& draft) {
  CorpusOptions& corpus = draft.options.corpus;
  if (const Setting* both = draft.find("both_embeddings")) {
    if (!corpus.source.vectors.empty() || !corpus.target.vectors.empty()) {
      both->refuse("it contradicts the vectors that are given for one side");
    }
    corpus.source.vectors = corpus.target.vectors = both->path();
  }
  if (corpus.source.vectors.empty() && corpus.target.vectors.empty()) {
    draft.run.note_no_effect({"embeddings_type"}, "no vectors are given");
  }
  if (!corpus.prefix.empty()) {
    draft.run.note_no_effect(
        {"src_vocab", "tgt_vocab", "src_vocab_size", "tgt_vocab_size", "src_words_min_frequency",
         "tgt_words_min_frequency", "vocab_size_multiple", "share_vocab", "src_seq_length",
         "tgt_seq_length", "transforms"},
        "the files of -data are already prepared");
    corpus.source.vocabulary.clear();
    corpus.target.vocabulary.clear();
  }
  // Such a config is also meant for onmt_build_vocab, which would have written these files.
  if (draft.find("save_data") == nullptr || !draft.options.train_from.empty()) return;
  for (std::string* path : {&corpus.source.vocabulary, &corpus.target.vocabulary}) {
    if (path->empty() || is_there(*path)) continue;
    draft.run.options.notes.push_back(
        fmt::format("there is no {}, so the words of the training text are counted", *path));
    path->clear();
  }
}

}  // namespace

void add_opennmt_data(OptionTable& table, OpenNmtDraft& draft) {
  add_corpora(table, draft.options.corpus);
  add_words(table, draft.options.corpus);
}

void settle_opennmt_data(OpenNmtDraft& draft) {
  settle_corpora(draft);
  take_defaults_of_version(draft);
  settle_words(draft);

  // The checks that all dialects share ask only whether there are such files.
  const CorpusOptions& corpus = draft.options.corpus;
  TaskOptions& task = draft.run.options.task;
  task.train_file = corpus.prefix.empty() ? corpus.train.front().source : corpus.prefix;
  if (corpus.validation) task.validation_file = corpus.validation->source;
  for (const char* shard : {".valid.0.pt", ".valid.pt"}) {
    if (!corpus.prefix.empty() && !corpus.validation && is_there(corpus.prefix + shard)) {
      task.validation_file = corpus.prefix + shard;
    }
  }
}

}  // namespace lockstep
