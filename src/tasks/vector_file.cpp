#include "vector_file.hpp"

#include <charconv>
#include <cmath>
#include <cstring>

#include "lockstep/base/encodings.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/text_input.hpp"
#include "lockstep/base/wording.hpp"
#include "text_lines.hpp"

namespace lockstep {
namespace {

constexpr int64_t widest_vector = 1 << 16;
constexpr size_t longest_first_line = size_t{4} << 20;
constexpr size_t longest_binary_word = size_t{1} << 20;
// The numbers may be binary, and word2vec cuts long words in the middle of a character.
constexpr TextRules as_it_is{
    .keep_carriage_returns = true, .allow_zero_bytes = true, .allow_any_bytes = true};

// Only on ASCII blanks: fastText has words that hold a no-break space.
void split_on_blanks(std::string_view line, std::vector<std::string_view>& fields) {
  fields.clear();
  size_t begin = 0;
  for (size_t at = 0; at <= line.size() && std::ssize(fields) <= 2 * widest_vector; ++at) {
    if (at < line.size() && line[at] != ' ' && line[at] != '\t' && line[at] != '\r') continue;
    if (at > begin) fields.push_back(line.substr(begin, at - begin));
    begin = at + 1;
  }
}

template <class Number>
std::optional<Number> number_in(std::string_view field) {
  Number value{};
  const auto [end, failure] = std::from_chars(field.begin(), field.end(), value);
  return failure == std::errc() && end == field.end() ? std::optional(value) : std::nullopt;
}

class VectorReader {
 public:
  VectorReader(const MappedFile& file, const WordVocabulary& vocabulary, int64_t widest)
      : name_(file.name()), vocabulary_(vocabulary), kept_(widest), input_(name_, as_it_is) {}

  VocabularyVectors read() && {
    const std::optional<int64_t> promised = read_header();
    if (result_.width < 1 || result_.width > widest_vector) {
      throw InputError(
          "{}, line 1: expected a word and from 1 to {} numbers, or word2vec's count and width",
          name_, format_count(widest_vector));
    }
    kept_ = std::min(kept_, result_.width);
    result_.values.resize(vocabulary_.size() * kept_);
    result_.found.resize(vocabulary_.size());
    if (!promised) check_first_vector();
    const bool is_binary = promised && !starts_as_text();
    result_.format = is_binary ? "binary word2vec" : promised ? "word2vec" : "GloVe";
    while (!input_.peek(1).empty()) is_binary ? read_binary_record() : read_line();
    if (promised && *promised != result_.in_file) {
      throw InputError("{}: its first line promises {}, and it has {}", name_,
                       counted(*promised, "vector"), format_count(result_.in_file));
    }
    return std::move(result_);
  }

 private:
  // word2vec's "COUNT WIDTH". GloVe has none, and its first vector gives the width.
  std::optional<int64_t> read_header() {
    const std::string_view start = input_.peek(longest_first_line);
    std::string_view after = start;
    while (fields_.empty() && !after.empty()) split_on_blanks(take_line(after), fields_);
    result_.width = std::ssize(fields_) - 1;
    if (fields_.size() != 2) return std::nullopt;
    const auto count = number_in<int64_t>(fields_[0]);
    const auto width = number_in<int64_t>(fields_[1]);
    if (!count || !width) return std::nullopt;
    result_.width = *width;
    input_.take(start.size() - after.size());
    ++line_;
    return count;
  }

  // It gives the width, so a title, or lines that no line feed ends, must not pass for one.
  void check_first_vector() const {
    for (const std::string_view field : std::span(fields_).subspan(1)) {
      if (number_in<double>(field)) continue;
      throw InputError(
          "{}, line 1: \"{:.40}\" is not a number; expected a word, its numbers and a line feed",
          name_, field);
    }
  }

  // The bytes of a few floats are next to never all such as numbers are written with.
  bool starts_as_text() {
    const std::string_view rest = input_.peek(longest_first_line);
    const size_t blank = std::min(rest.find_first_of(" \t"), rest.size());
    const std::string_view values = rest.substr(blank, result_.width * sizeof(float));
    const std::string_view line = values.substr(0, values.find('\n'));
    return std::ssize(line) >= std::min<int64_t>(2 * result_.width, 8) &&
           std::ranges::all_of(
               line, [](char c) { return (c >= ' ' && c <= '~') || c == '\t' || c == '\r'; });
  }

  void read_line() {
    ++line_;
    std::string_view line = input_.take_line();
    split_on_blanks(take_line(line), fields_);
    if (fields_.empty()) return;
    ++result_.in_file;
    const int64_t surplus = std::ssize(fields_) - 1 - result_.width;
    // GloVe's largest file has a few words with spaces in them, which no vocabulary has.
    if (surplus > 0 && !number_in<double>(fields_[surplus])) return;
    if (surplus != 0) {
      throw InputError("{}, line {}: it has {}, where the first vector has {}", name_, line_,
                       counted(std::ssize(fields_) - 1, "number"), result_.width);
    }
    const std::span<float> row = row_of(fields_[0]);
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = static_cast<float>(number_in<double>(fields_[i + 1]).value_or(NAN));
      if (std::isfinite(row[i])) continue;
      throw InputError("{}, line {}: \"{:.40}\" is not a finite number", name_, line_,
                       fields_[i + 1]);
    }
  }

  // A word, a space and its floats. The original tool adds a line feed, and gensim does not.
  void read_binary_record() {
    if (input_.peek().starts_with('\n')) {
      input_.take(1);
      return;
    }
    ++result_.in_file;
    const size_t bytes = result_.width * sizeof(float);
    size_t space = input_.peek().find(' ');
    if (space == std::string_view::npos) space = input_.peek(longest_binary_word).find(' ');
    if (space == std::string_view::npos || input_.peek(space + 1 + bytes).size() <= space + bytes) {
      throw InputError("{}: the file is truncated within vector {}", name_, result_.in_file);
    }
    const std::string_view record = input_.take(space + 1 + bytes);
    const std::span<float> row = row_of(record.substr(0, space));
    if (!row.empty()) std::memcpy(row.data(), record.data() + space + 1, row.size_bytes());
    if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); })) {
      throw InputError("{}: vector {} has a value that is not finite", name_, result_.in_file);
    }
  }

  // Empty for a word that is not wanted.
  std::span<float> row_of(std::string_view word) {
    std::optional<int32_t> id = vocabulary_.find(word);
    if (const auto western = id ? std::nullopt : from_windows_1252(word)) {
      id = vocabulary_.find(*western);
      if (id && result_.found[*id]) return {};
    }
    if (!id) return {};
    result_.found[*id] = true;
    return std::span(result_.values).subspan(*id * kept_, kept_);
  }

  std::string name_;
  const WordVocabulary& vocabulary_;
  int64_t kept_;
  TextInput input_;
  int64_t line_ = 0;
  std::vector<std::string_view> fields_;
  VocabularyVectors result_;
};

}  // namespace

VocabularyVectors read_vector_file(const MappedFile& file, const WordVocabulary& vocabulary,
                                   int64_t widest) {
  return VectorReader(file, vocabulary, widest).read();
}

}  // namespace lockstep
