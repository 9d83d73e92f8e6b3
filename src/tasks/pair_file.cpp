#include "pair_file.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/data/records.hpp"
#include "lockstep/jinja/python_text.hpp"
#include "row_tally.hpp"

namespace lockstep {
namespace {

constexpr size_t most_fields_listed = 12;
constexpr const char* name_the_columns = "--source_column and --target_column";

// Thrown to leave the rest of a file unparsed.
struct FirstRow : std::exception {
  explicit FirstRow(const Record& row) : fields(row.json()), place(row.place()) {}
  Json fields;
  std::string place;
};

FirstRow first_row_of(const std::string& file) {
  if (std::error_code unknown; fs::is_other(file, unknown)) {
    throw InputError("{}: a pipe cannot name the other splits' columns; give {}", file,
                     name_the_columns);
  }
  try {
    for_each_record(file, [](const Record& row) { throw FirstRow(row); });
  } catch (const FirstRow& first) {
    return first;
  }
  throw InputError("{}: the file has no rows", file);
}

std::vector<std::string> names_in(const Json& fields) {
  std::vector<std::string> names;
  for (const auto& item : fields.items()) names.push_back(item.key());
  return names;
}

std::string quoted_list(std::vector<std::string> names) {
  for (std::string& name : names) name = fmt::format("\"{}\"", name);
  return names.empty() ? "no fields" : join(names, most_fields_listed);
}

const Json* translation_in(const Record& row) {
  const Json* const translation = row.find("translation");
  return translation != nullptr && translation->is_object() ? translation : nullptr;
}

// mBART's "en_XX" stands for "en", unless the data has the whole code.
std::string field_of_language(const std::string& code, const Json& fields) {
  return fields.contains(code) ? code : code.substr(0, code.find('_'));
}

// Names each column that the user has not, from the first two of a file.
void choose_columns(PairFile& pairs, const FirstRow& first, bool may_lack_target, Log& log) {
  if (const Json* translation = translation_in(Record(first.fields, first.place))) {
    throw InputError("{}: give --source_lang and --target_lang; \"translation\" has {}",
                     first.place, quoted_list(names_in(*translation)));
  }
  std::vector<std::string> names = names_in(first.fields);
  // The row numbers that pandas writes under no name, or has read back.
  std::erase_if(names,
                [](const std::string& name) { return name == "column 1" || name == "Unnamed: 0"; });
  if (names.size() < (may_lack_target ? 1U : 2U)) {
    throw InputError("{}: expected a source and a target column, but found {}", first.place,
                     quoted_list(names));
  }
  const std::string second = names.size() > 1 ? names[1] : "";
  std::string& source = pairs.source_field;
  std::string& target = pairs.target_field;
  if (source.empty()) source = target == names[0] ? second : names[0];
  if (target.empty()) target = source == second ? names[0] : second;
  if (target == "column 2" && target == second) {
    throw InputError(
        "{}: the header above gives the second column no name; the first row must name the "
        "columns, with no title before it",
        first.place);
  }
  if (names.size() > 2) {
    log.warn("{}: of {}, \"{}\" is taken as the source and \"{}\" as the target; {} choose others",
             first.place, quoted_list(names), source, target, name_the_columns);
  }
}

// `sides` holds the first row's languages, or is the row itself.
PairFile with_fields_chosen(const Record& first, const Json& sides, const std::string& file,
                            const Seq2SeqOptions& options, bool may_lack_target, Log& log) {
  PairFile pairs{.source_field = options.source_column, .target_field = options.target_column};
  if (!options.source_lang.empty()) {
    pairs.source_field = field_of_language(options.source_lang, sides);
    pairs.target_field = field_of_language(options.target_lang, sides);
  } else if (pairs.source_field.empty() || pairs.target_field.empty()) {
    const bool is_own = file_naming_columns(file, options).empty();
    Log silent;
    choose_columns(pairs, is_own ? FirstRow(first) : first_row_of(options.columns_from),
                   may_lack_target, is_own ? log : silent);
  }
  return pairs;
}

// One side of the rows. A row may lack its field, as long as some row has it.
class Column {
 public:
  explicit Column(std::string field) : field_(std::move(field)) {}

  std::string text_in(const Record& row) {
    is_there_ = is_there_ || row.find(field_) != nullptr || row.json().contains(field_);
    const bool has_text =
        row.find(field_) != nullptr && !python_text::lstrip(row.text(field_)).empty();
    return has_text ? row.text(field_) : "";
  }
  bool is_there() const { return is_there_; }
  std::string absence(const std::string& file, const std::vector<std::string>& found) const {
    return fmt::format("{}: no row has a \"{}\" field; the first has {}{}", file, field_,
                       quoted_list(found), suggestion(field_, found));
  }

 private:
  std::string field_;
  bool is_there_ = false;
};

void warn_of_empty(const RowTally& tally, std::string_view side, std::string_view fate, Log& log) {
  if (tally.count == 0) return;
  log.warn("{} an empty {} and {} {} (first: {})", tally.rows("has", "have"), side,
           tally.count == 1 ? "is" : "are", fate, tally.first);
}

}  // namespace

std::string file_naming_columns(const std::string& file, const Seq2SeqOptions& options) {
  const bool are_named = !options.source_lang.empty() ||
                         (!options.source_column.empty() && !options.target_column.empty());
  return are_named || options.columns_from == file ? "" : options.columns_from;
}

PairFile visit_pair_file(Split split, const SplitSource& source, const Seq2SeqOptions& options,
                         const std::function<void(PairRow)>& visit, Log& log) {
  const bool keeps_all = split == Split::test;
  const bool by_language = !options.source_lang.empty();
  const auto sides_of = [&](const Record& row) {
    const Json* const translation = by_language ? translation_in(row) : nullptr;
    return translation != nullptr ? Record(*translation, row.place()) : row;
  };
  PairFile pairs;
  Column sources("");
  Column targets("");
  std::optional<std::vector<std::string>> found;  // The first row's fields.
  RowTally without_source;
  RowTally without_target;
  // The file is opened once, since it may be a pipe.
  for_each_record(source.file, [&](const Record& row) {
    const Record sides = sides_of(row);
    if (!found) {
      found = names_in(sides.json());
      pairs = with_fields_chosen(row, sides.json(), source.file, options, keeps_all, log);
      sources = Column(pairs.source_field);
      targets = Column(pairs.target_field);
    }
    if (pairs.rows + pairs.left_out == source.max_samples) return;
    PairRow pair{sources.text_in(sides), targets.text_in(sides), row.place()};
    without_source.add_if(pair.source.empty(), pair.place);
    without_target.add_if(pair.target.empty() && (keeps_all || !pair.source.empty()), pair.place);
    if (keeps_all || (!pair.source.empty() && !pair.target.empty())) {
      ++pairs.rows;
      visit(std::move(pair));
    } else {
      ++pairs.left_out;
    }
  });

  if (!found) throw InputError("{}: the file has no rows", source.file);
  for (const Column* side : {&sources, &targets}) {
    if (side->is_there() || (side == &targets && keeps_all)) continue;
    throw InputError("{}{}", side->absence(source.file, *found),
                     by_language ? "" : fmt::format(" ({} name the columns)", name_the_columns));
  }
  if (pairs.rows == 0) {
    throw InputError(R"({}: no row has text in both "{}" and "{}")", source.file,
                     pairs.source_field, pairs.target_field);
  }
  warn_of_empty(without_source, "source", keeps_all ? "still predicted" : "left out", log);
  if (without_target.count < pairs.rows || !keeps_all) {
    warn_of_empty(without_target, "target", keeps_all ? "not scored" : "left out", log);
  }
  return pairs;
}

}  // namespace lockstep
