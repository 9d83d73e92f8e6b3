#include "columnar.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "arrow_module.hpp"
#include "column_features.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/input_limits.hpp"
#include "lockstep/base/user_words.hpp"
#include "lockstep/data/data_files.hpp"

namespace lockstep {
namespace {

std::string first_bytes_of(const fs::path& path) {
  const File file = File::open(path);
  std::string start(std::min<int64_t>(file.size(), 32), '\0');
  file.read_at(0, start.data(), start.size());
  return start;
}

std::optional<ColumnFormat> column_format_of(std::string_view start) {
  if (start.starts_with("PAR1\x15")) return ColumnFormat::parquet;
  if (start.starts_with(std::string_view("ARROW1\0", 7))) return ColumnFormat::arrow_file;
  if (start.starts_with("\xFF\xFF\xFF\xFF")) return ColumnFormat::arrow_stream;
  return std::nullopt;
}

ColumnFormat checked_column_format(const fs::path& file) {
  std::error_code unknown;
  if (fs::is_other(file, unknown)) {
    throw InputError("{}: Parquet and Arrow cannot be read from a pipe", file.string());
  }
  const std::string start = first_bytes_of(file);
  if (const auto format = column_format_of(start)) return *format;
  if (start.starts_with("PAR1")) return ColumnFormat::parquet;
  std::string_view cause = "it is named as a Parquet or Arrow file, but does not begin as one";
  if (start.empty()) cause = "the file is empty";
  if (start.starts_with("PARE")) cause = "encrypted Parquet files are not read";
  if (start.starts_with("version https://git-lfs")) {
    cause = "this is a Git LFS pointer; run \"git lfs pull\" to fetch the data";
  }
  throw InputError("{}: {}", file.string(), cause);
}

// Before version 4, `datasets` stored a sequence of messages as one list for each of their fields.
void regroup_messages(Json& value) {
  if (!value.is_object() || (!value.contains("role") && !value.contains("from"))) return;
  for (const Json& list : value) {
    if (!list.is_array() || list.size() != value.front().size()) return;
  }
  Json messages(value.front().size(), Json::object());
  for (const auto& field : value.items()) {
    for (size_t i = 0; i < messages.size(); ++i) {
      if (!field.value()[i].is_null()) messages[i][field.key()] = std::move(field.value()[i]);
    }
  }
  value = std::move(messages);
}

class RecordBuilder final : public ColumnSink {
 public:
  // Without a visitor, only the schema is read.
  RecordBuilder(const fs::path& file, const Record::Visitor* visit) : file_(file), visit_(visit) {}

  void read() {
    const ColumnFormat format = checked_column_format(file_);
    std::string failure;
    load_column_reader(file_)(file_.c_str(), format, this, &failure);
    if (failure.empty()) return;
    // Arrow's words may quote damaged bytes.
    for (char& letter : failure) {
      if (letter < ' ' || letter > '~') letter = ' ';
    }
    failure.erase(failure.find_last_not_of(' ') + 1);
    throw InputError("{}: cannot read this {} file{}: {}", file_,
                     format == ColumnFormat::parquet ? "Parquet" : "Arrow",
                     rows_ > 0 ? fmt::format(" past row {}", rows_) : "", failure);
  }

  const ColumnFeatures& features() const { return features_; }

  bool begin(std::string_view metadata) override {
    features_ = ColumnFeatures(metadata, file_);
    return visit_ != nullptr;
  }
  void null() override { add(nullptr); }
  void boolean(bool value) override { add(value); }
  void integer(int64_t value) override { add(value); }
  void natural(uint64_t value) override { add(value); }
  void real(double value) override { add(std::isfinite(value) ? Json(value) : Json()); }
  void text(std::string_view value) override { add(value); }
  void bytes(std::string_view value) override {
    add(Json::binary(std::vector<uint8_t>(value.begin(), value.end())));
  }
  void open_list() override { open(Json::array()); }
  void open_object() override { open(Json::object()); }
  void key(std::string_view name) override { levels_.back().key = name; }

  void close() override {
    Json value = std::move(levels_.back().value);
    levels_.pop_back();
    if (!levels_.empty()) {
      add(std::move(value));
      return;
    }
    std::string place = fmt::format("{}, row {}", file_, ++rows_);
    features_.decode(value, place);
    for (Json& column : value) regroup_messages(column);
    heartbeat();
    (*visit_)(Record(value, std::move(place)));
  }

 private:
  struct Level {
    Json value;
    std::string key;  // Of the member that comes next.
  };

  void open(Json empty) {
    if (levels_.size() == input_limits::json_depth) {
      throw InputError("{}, row {}: values are nested more than {} deep", file_, rows_ + 1,
                       input_limits::json_depth);
    }
    levels_.push_back({std::move(empty)});
  }

  void add(Json value) {
    Level& level = levels_.back();
    if (level.value.is_array()) {
      level.value.push_back(std::move(value));
      return;
    }
    // A column gives every message each field that any has, and a chat template asks which exist.
    if (value.is_null() && levels_.size() > 1 && levels_.end()[-2].value.is_array()) return;
    // Appends, because inserting by key searches every earlier key.
    level.value.get_ref<Json::object_t&>().emplace_back(level.key, std::move(value));
  }

  std::string file_;
  const Record::Visitor* visit_;
  ColumnFeatures features_;
  std::vector<Level> levels_;
  int64_t rows_ = 0;
};

}  // namespace

bool is_columnar(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  std::error_code unknown;
  if (extension == ".parquet" || extension == ".arrow") return !fs::is_directory(file, unknown);
  return fs::is_regular_file(file, unknown) && column_format_of(first_bytes_of(file));
}

void for_each_columnar_record(const fs::path& file, const Record::Visitor& visit) {
  RecordBuilder(file, &visit).read();
}

std::vector<std::string> declared_classes(const fs::path& source, const std::string& column) {
  const fs::path file = files_of(source).front();
  if (!is_columnar(file)) return {};
  RecordBuilder schema(file, nullptr);
  schema.read();
  return schema.features().classes_of(column);
}

}  // namespace lockstep
