#include "opennmt_files.hpp"

#include <charconv>

#include "lockstep/base/error.hpp"
#include "lockstep/base/paths.hpp"

namespace lockstep {
namespace {

// A pickle names a value again in two bytes, so a small file could stand for any amount of text.
class PickledWords {
 public:
  explicit PickledWords(const TorchFile& file)
      : origin_(file.file()->name()), bytes_left_(64 * std::ssize(file.file()->bytes())) {}

  std::vector<std::string_view> of(const PickleValue& list) {
    std::vector<std::string_view> words(list.size());
    int64_t index = 0;
    for (std::string_view& word : words) {
      word = list[index++].text();
      bytes_left_ -= std::ssize(word) + 8;
    }
    if (bytes_left_ < 0) {
      throw InputError("{}: its words, written out, are over 64 times the file's size", origin_);
    }
    return words;
  }

 private:
  std::string origin_;
  int64_t bytes_left_;
};

[[noreturn]] void refuse_word_features(const std::string& origin) {
  throw InputError("{}: its words have features, which are not supported", origin);
}

bool is_word_list(const PickleValue& value) {
  return value.is(PickleKind::sequence) && (value.size() == 0 || value[0].is(PickleKind::text));
}

// Version 3 has {side: words}. Before that a side leads through a TextMultiField (from 0.8 on), a
// list of (name, Field), and a Field's Vocab. Up to 0.7 the root is a list of (name, Vocab).
PickleValue field_of(const PickleValue& fields, std::string_view side, const std::string& origin) {
  if (fields.is(PickleKind::sequence)) {
    std::optional<PickleValue> found;
    for (int64_t i = 0; i < fields.size(); ++i) {
      if (fields[i][0].text().find("_feat_") != std::string::npos) refuse_word_features(origin);
      if (fields[i][0].text() == side) found = fields[i][1];
    }
    if (!found) fields.refuse(fmt::format("a vocabulary named \"{}\"", side));
    return *found;
  }
  if (fields.find("src_feats")) refuse_word_features(origin);
  PickleValue field = fields.at(side);
  for (int depth = 0; depth < 2; ++depth) {
    field = field.find("fields").value_or(field);
    if (!field.is(PickleKind::sequence) || is_word_list(field)) break;
    if (field.size() > 1) refuse_word_features(origin);
    field = field[0][1];
  }
  return field;
}

WordVocabulary vocabulary_in(const PickleValue& field, const TorchFile& file) {
  const PickleValue vocab = field.find("vocab").value_or(field);
  const PickleValue list = vocab.find("itos").value_or(vocab);
  if (!is_word_list(list)) list.refuse("a vocabulary of text, not of images, sound or vectors");
  const std::vector<std::string_view> words = PickledWords(file).of(list);
  return {{words.begin(), words.end()}, file.file()->name()};
}

// From 0.8 on a side is a list with the words first, and then each feature's values.
PickleValue sentence_of(const PickleValue& side, const std::string& origin) {
  if (is_word_list(side)) return side;
  if (side.size() > 1) refuse_word_features(origin);
  return side[0];
}

}  // namespace

Vocabularies pickled_vocabularies(const TorchFile& file, const PickleValue& fields) {
  const std::string origin = file.file()->name();
  const auto start = fields.find("decoder_start_token");
  if (start && !start->is_text(start_word)) {
    throw InputError("{}: its decoder_start_token is not {}, which is the only one supported",
                     origin, start_word);
  }
  const PickleValue source = field_of(fields, "src", origin);
  const auto lower = source.find("lower");
  return {vocabulary_in(source, file), vocabulary_in(field_of(fields, "tgt", origin), file),
          lower && lower->integer() != 0};
}

std::vector<fs::path> find_shards(const std::string& stem) {
  const fs::path folder = fs::path(stem).parent_path();
  const std::string start = fs::path(stem).filename().string() + ".";
  std::map<int64_t, fs::path> numbered;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start)) continue;
    int64_t number = -1;
    const char* rest =
        std::from_chars(name.data() + start.size(), name.data() + name.size(), number).ptr;
    if (number >= 0 && rest == std::string_view(".pt")) numbered[number] = folder / name;
  }
  std::vector<fs::path> shards;
  // Early versions count from 1.
  int64_t expected = numbered.contains(0) ? 0 : 1;
  for (const auto& [number, path] : numbered) {
    if (number != expected) {
      throw InputError("{}.{}.pt is missing, though {} is there", stem, expected, path.string());
    }
    ++expected;
    shards.push_back(path);
  }
  if (shards.empty() && is_there(stem + ".pt")) shards.emplace_back(stem + ".pt");
  return shards;
}

void visit_shard(const fs::path& shard, const PairVisitor& visitor, PairTally& tally) {
  const TorchFile file(shard);
  const std::string origin = shard;
  const PickleValue examples = file.root().at("examples");
  PickledWords words(file);
  for (int64_t i = 0; i < examples.size(); ++i) {
    const std::vector source = words.of(sentence_of(examples[i].at("src"), origin));
    const std::vector target = words.of(sentence_of(examples[i].at("tgt"), origin));
    if (!source.empty() && !target.empty()) {
      visitor(source, target);
    } else if (tally.empty++ == 0) {
      tally.first_empty = fmt::format("{}, example {}", origin, i + 1);
    }
  }
}

}  // namespace lockstep
