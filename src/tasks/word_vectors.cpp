#include "lockstep/tasks/word_vectors.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/data/torch_tensors.hpp"
#include "lockstep/data/weight_files.hpp"
#include "lockstep/models/weights.hpp"
#include "vector_file.hpp"

namespace lockstep {
namespace {

constexpr int64_t table_piece = 1 << 18;
constexpr size_t missing_words_shown = 5;

// A vector for each word of a vocabulary, in its order.
struct VectorRows {
  std::string summary;  // "400,000 GloVe vectors"
  int64_t width = 0;    // In the file.
  int64_t stored = 0;   // Of a row that `read` gives: at least what the table takes of it.
  std::vector<bool> found;
  std::function<void(int64_t first_row, std::span<float> values)> read;
};

VectorRows rows_of_text(const MappedFile& file, const WordVocabulary& vocabulary, int64_t widest,
                        const std::string& said_format, Log& log) {
  const auto vectors =
      std::make_shared<const VocabularyVectors>(read_vector_file(file, vocabulary, widest));
  if (!said_format.empty() && !vectors->format.ends_with(said_format)) {
    log.warn("{} is read in the {} format that it has, though -embeddings_type is {}", file.name(),
             vectors->format, said_format);
  }
  const int64_t stored = std::min(widest, vectors->width);
  return {counted(vectors->in_file, fmt::format("{} vector", vectors->format)), vectors->width,
          stored, vectors->found, [=](int64_t first_row, std::span<float> values) {
            std::copy_n(vectors->values.begin() + (first_row * stored), values.size(),
                        values.begin());
          }};
}

// The words that OpenNMT's converter did not find are its rows of zeros.
std::vector<bool> nonzero_rows(const VectorRows& rows, int64_t count, const std::string& file) {
  std::vector<bool> found(count);
  const int64_t at_once = ceil_div(table_piece, rows.stored);
  std::vector<float> values;
  for (int64_t first = 0; first < count; first += at_once) {
    values.resize(std::min(at_once, count - first) * rows.stored);
    rows.read(first, values);
    for (int64_t row = 0; row * rows.stored < std::ssize(values); ++row) {
      float size = 0;
      for (const float value : std::span(values).subspan(row * rows.stored, rows.stored)) {
        size += std::abs(value);
      }
      if (!std::isfinite(size)) {
        throw InputError("{}: row {} has a value that is not finite", file, first + row);
      }
      found[first + row] = size > 0;
    }
  }
  return found;
}

VectorRows rows_of_tensor(const std::string& path, const WordVocabulary& vocabulary,
                          std::string_view side) {
  const TorchFile file(path);
  const auto tensors = std::make_shared<TorchTensors>(path);
  tensors->add("weight", file, file.root());
  const std::vector<int64_t>& shape = tensors->tensors().front().shape;
  if (shape.size() != 2 || shape[0] != vocabulary.size() || shape[1] == 0) {
    throw InputError(
        "{}: its shape is {}, and the {} vocabulary has {}; the tensor needs a row for each, so it "
        "fits only the vocabulary that it was made for",
        path, format_shape(shape), side, counted(vocabulary.size(), "word"));
  }
  VectorRows rows{.summary = "a tensor in the vocabulary's order",
                  .width = shape[1],
                  .stored = shape[1],
                  .read = [tensors, width = shape[1]](int64_t first_row, std::span<float> values) {
                    tensors->read("weight", first_row * width, host_view(values));
                  }};
  rows.found = nonzero_rows(rows, vocabulary.size(), path);
  return rows;
}

class StartingTable final : public WeightSource {
 public:
  StartingTable(std::string file, VectorRows rows, Slot slot, RandomKey key)
      : file_(std::move(file)),
        rows_(std::move(rows)),
        slot_(std::move(slot)),
        key_(key),
        tensors_{{slot_.name, slot_.shape}} {}

  std::string origin() const override { return file_; }
  const std::vector<TensorInfo>& tensors() const override { return tensors_; }

  void read(const std::string& name, int64_t first, const Tensor& into) const override {
    if (name != slot_.name || first < 0 || first + into.count() > tensors_.front().count()) {
      throw RunError("{}: it gives no elements {} to {} of {}", file_, first, first + into.count(),
                     name);
    }
    for (int64_t done = 0; done < into.count(); done += table_piece) {
      const Range piece{done, std::min(done + table_piece, into.count())};
      convert(values_of(piece.shifted(first)).data(), DType::f32, into.slice(piece).data,
              into.dtype, piece.size());
    }
  }

 private:
  std::vector<float> values_of(Range wanted) const {
    const int64_t width = slot_.shape.back();
    std::vector<float> values(wanted.size());
    if (rows_.width < width) initialize(slot_, key_, wanted.begin, values);
    const Range rows{wanted.begin / width, ceil_div(wanted.end, width)};
    std::vector<float> stored(rows.size() * rows_.stored);
    rows_.read(rows.begin, stored);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range given =
          Range{0, std::min(width, rows_.width)}.shifted(row * width).within(wanted);
      if (given.empty()) continue;
      const int64_t from = ((row - rows.begin) * rows_.stored) + given.begin - (row * width);
      std::copy_n(&stored[from], given.size(), &values[given.begin - wanted.begin]);
    }
    return values;
  }

  std::string file_;
  VectorRows rows_;
  Slot slot_;
  RandomKey key_;
  std::vector<TensorInfo> tensors_;
};

struct TableSide {
  std::string_view name;
  const std::string& file;
  const WordVocabulary& vocabulary;
  const Slot& slot;
  bool is_frozen;
};

bool is_special_word(std::string_view word) {
  return word == unknown_word || word == padding_word || word == start_word || word == end_word ||
         word.starts_with(filler_word);
}

void report_coverage(const TableSide& side, const VectorRows& rows, Log& log) {
  int64_t words = 0;
  std::vector<std::string> missing;
  for (int32_t id = 0; id < side.vocabulary.size(); ++id) {
    const std::string& word = side.vocabulary.word(id);
    if (is_special_word(word)) continue;
    ++words;
    if (!rows.found[id]) missing.push_back(word);
  }
  const int64_t found = words - std::ssize(missing);
  if (found == 0) {
    throw InputError("{}: it has a vector for none of the {} {} words, such as {}", side.file,
                     format_count(words), side.name, join(missing, missing_words_shown));
  }
  const int64_t width = side.slot.shape.back();
  log.info("{} vectors: {}/{} words ({:.1f}%), width {}, from {} ({})", side.name,
           format_count(found), format_count(words),
           100 * static_cast<double>(found) / static_cast<double>(words), rows.width, side.file,
           rows.summary);
  if (!missing.empty() && side.is_frozen) {
    log.warn("the {} table is frozen, so the vectors of {} stay zero: {}", side.name,
             counted(std::ssize(missing), "missing word"), join(missing, missing_words_shown));
  } else if (!missing.empty()) {
    log.info("  missing, and starting at zero: {}", join(missing, missing_words_shown));
  }
  if (rows.width == width) return;
  log.warn("the {} vectors have width {}, and the model's table has width {}: {}", side.name,
           rows.width, width,
           rows.width > width
               ? fmt::format("their last {} are cut off", counted(rows.width - width, "value"))
               : fmt::format("its last {} {} random", counted(width - rows.width, "column"),
                             side.is_frozen ? "stay" : "start"));
}

std::unique_ptr<WeightSource> table_for(const TableSide& side, const std::string& format,
                                        RandomKey key, Log& log) {
  if (side.file.empty()) {
    if (side.is_frozen)
      log.warn("the {} table is frozen and has no vectors, so it stays random", side.name);
    return nullptr;
  }
  const Computing computing;
  const MappedFile file(side.file);
  VectorRows rows = looks_like_torch_file(file.bytes())
                        ? rows_of_tensor(side.file, side.vocabulary, side.name)
                        : rows_of_text(file, side.vocabulary, side.slot.shape.back(), format, log);
  report_coverage(side, rows, log);
  return std::make_unique<StartingTable>(side.file, std::move(rows), side.slot, key);
}

}  // namespace

std::unique_ptr<WeightSource> starting_tables(const CorpusOptions& options,
                                              const Vocabularies& vocabularies,
                                              const EmbeddingTables& tables, RandomKey key,
                                              Log& log) {
  const TableSide source{"source", options.source.vectors, vocabularies.source, tables.source,
                         tables.source_is_frozen};
  const TableSide target{"target", options.target.vectors, vocabularies.target, tables.target,
                         tables.target_is_frozen};
  if (source.slot.name == target.slot.name) {
    if (!source.file.empty() && !target.file.empty() && source.file != target.file) {
      log.warn("the sides share one table, so {} is used and {} is not", target.file, source.file);
    }
    // OpenNMT copies the decoder's vectors in last.
    return table_for(target.file.empty() ? source : target, options.vector_format, key, log);
  }
  auto first = table_for(source, options.vector_format, key, log);
  auto second = table_for(target, options.vector_format, key, log);
  if (first && second) return join_weights(std::move(first), std::move(second));
  return first ? std::move(first) : std::move(second);
}

}  // namespace lockstep
