// The Arrow module: the only source that sees Apache Arrow. It reads a batch of rows at a time.
#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>

#include <algorithm>
#include <set>

#include "../column_sink.hpp"

namespace lockstep {
namespace {

using arrow::Status;
using Input = std::shared_ptr<arrow::io::RandomAccessFile>;

constexpr int64_t batch_bytes = int64_t{8} << 20;
constexpr int64_t most_batch_rows = 1024;

template <class Kind>
const Kind& as(const arrow::Array& array) {
  return static_cast<const Kind&>(array);
}

Status send_value(const arrow::Array& array, int64_t at, ColumnSink& sink);

template <class List>
Status send_list(const arrow::Array& array, int64_t at, ColumnSink& sink) {
  const auto& list = as<List>(array);
  sink.open_list();
  for (int64_t i = 0; i < list.value_length(at); ++i) {
    ARROW_RETURN_NOT_OK(send_value(*list.values(), list.value_offset(at) + i, sink));
  }
  sink.close();
  return Status::OK();
}

Status send_object(const arrow::FieldVector& fields, const arrow::ArrayVector& columns, int64_t at,
                   ColumnSink& sink) {
  sink.open_object();
  for (size_t i = 0; i < fields.size(); ++i) {
    sink.key(fields[i]->name());
    ARROW_RETURN_NOT_OK(send_value(*columns[i], at, sink));
  }
  sink.close();
  return Status::OK();
}

Status send_map(const arrow::MapArray& map, int64_t at, ColumnSink& sink) {
  sink.open_object();
  for (int64_t i = map.value_offset(at); i < map.value_offset(at + 1); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto key, map.keys()->GetScalar(i));
    if (arrow::is_binary(key->type->id())) return Status::Invalid("a map's keys are not text");
    sink.key(key->ToString());
    ARROW_RETURN_NOT_OK(send_value(*map.items(), i, sink));
  }
  sink.close();
  return Status::OK();
}

// False if the type is not one of these.
bool send_plain(const arrow::Array& array, int64_t at, ColumnSink& sink) {
  using Type = arrow::Type;
  // clang-format off
  switch (array.type_id()) {
    case Type::BOOL: sink.boolean(as<arrow::BooleanArray>(array).Value(at)); break;
    case Type::INT8: sink.integer(as<arrow::Int8Array>(array).Value(at)); break;
    case Type::INT16: sink.integer(as<arrow::Int16Array>(array).Value(at)); break;
    case Type::INT32: sink.integer(as<arrow::Int32Array>(array).Value(at)); break;
    case Type::INT64: sink.integer(as<arrow::Int64Array>(array).Value(at)); break;
    case Type::UINT8: sink.natural(as<arrow::UInt8Array>(array).Value(at)); break;
    case Type::UINT16: sink.natural(as<arrow::UInt16Array>(array).Value(at)); break;
    case Type::UINT32: sink.natural(as<arrow::UInt32Array>(array).Value(at)); break;
    case Type::UINT64: sink.natural(as<arrow::UInt64Array>(array).Value(at)); break;
    case Type::FLOAT: sink.real(as<arrow::FloatArray>(array).Value(at)); break;
    case Type::DOUBLE: sink.real(as<arrow::DoubleArray>(array).Value(at)); break;
    case Type::HALF_FLOAT:
      sink.real(arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>(array).Value(at)).ToDouble());
      break;
    case Type::STRING: sink.text(as<arrow::StringArray>(array).GetView(at)); break;
    case Type::LARGE_STRING: sink.text(as<arrow::LargeStringArray>(array).GetView(at)); break;
    case Type::STRING_VIEW: sink.text(as<arrow::StringViewArray>(array).GetView(at)); break;
    case Type::BINARY: sink.bytes(as<arrow::BinaryArray>(array).GetView(at)); break;
    case Type::LARGE_BINARY: sink.bytes(as<arrow::LargeBinaryArray>(array).GetView(at)); break;
    case Type::BINARY_VIEW: sink.bytes(as<arrow::BinaryViewArray>(array).GetView(at)); break;
    case Type::FIXED_SIZE_BINARY: sink.bytes(as<arrow::FixedSizeBinaryArray>(array).GetView(at)); break;
    default: return false;
  }
  // clang-format on
  return true;
}

Status send_value(const arrow::Array& array, int64_t at, ColumnSink& sink) {
  if (array.IsNull(at)) {
    sink.null();
    return Status::OK();
  }
  if (send_plain(array, at, sink)) return Status::OK();
  switch (array.type_id()) {
    case arrow::Type::LIST:
      return send_list<arrow::ListArray>(array, at, sink);
    case arrow::Type::LARGE_LIST:
      return send_list<arrow::LargeListArray>(array, at, sink);
    case arrow::Type::FIXED_SIZE_LIST:
      return send_list<arrow::FixedSizeListArray>(array, at, sink);
    case arrow::Type::LIST_VIEW:
      return send_list<arrow::ListViewArray>(array, at, sink);
    case arrow::Type::LARGE_LIST_VIEW:
      return send_list<arrow::LargeListViewArray>(array, at, sink);
    case arrow::Type::STRUCT:
      return send_object(array.type()->fields(), as<arrow::StructArray>(array).fields(), at, sink);
    case arrow::Type::MAP:
      return send_map(as<arrow::MapArray>(array), at, sink);
    case arrow::Type::DICTIONARY: {
      const auto& coded = as<arrow::DictionaryArray>(array);
      return send_value(*coded.dictionary(), coded.GetValueIndex(at), sink);
    }
    case arrow::Type::EXTENSION:
      return send_value(*as<arrow::ExtensionArray>(array).storage(), at, sink);
    default:
      break;
  }
  const arrow::Type::type type = array.type_id();
  if (arrow::is_union(type) || type == arrow::Type::RUN_END_ENCODED) {
    return Status::NotImplemented("columns of the type ", array.type()->name(), " are not read");
  }
  ARROW_ASSIGN_OR_RAISE(const auto value, array.GetScalar(at));
  sink.text(value->ToString());  // Dates, times and decimals.
  return Status::OK();
}

Status send_rows(const arrow::RecordBatch& batch, ColumnSink& sink) {
  // Without this, a damaged offset would be followed, and text might not be UTF-8.
  ARROW_RETURN_NOT_OK(batch.ValidateFull());
  for (int64_t at = 0; at < batch.num_rows(); ++at) {
    ARROW_RETURN_NOT_OK(send_object(batch.schema()->fields(), batch.columns(), at, sink));
  }
  return Status::OK();
}

Status send_batches(arrow::RecordBatchReader& batches, ColumnSink& sink) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, batches.Next());
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(send_rows(*batch, sink));
  }
}

// Whether the rows are wanted.
arrow::Result<bool> send_schema(const arrow::Schema& schema, ColumnSink& sink) {
  if (schema.num_fields() == 0) return Status::Invalid("it has no columns");
  std::set<std::string> names;
  for (const auto& field : schema.fields()) {
    if (names.insert(field->name()).second) continue;
    return Status::Invalid("two columns are named \"", field->name(), "\"");
  }
  return sink.begin(schema.metadata() ? schema.metadata()->Get("huggingface").ValueOr("") : "");
}

int64_t rows_in_a_batch(const parquet::FileMetaData& file) {
  int64_t rows = most_batch_rows;
  for (int i = 0; i < file.num_row_groups(); ++i) {
    const auto group = file.RowGroup(i);
    const int64_t row_bytes = group->total_byte_size() / std::max<int64_t>(1, group->num_rows());
    rows = std::min(rows, batch_bytes / std::max<int64_t>(1, row_bytes));
  }
  return std::max<int64_t>(1, rows);
}

Status read_parquet(const Input& input, ColumnSink& sink) {
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.enable_buffered_stream();  // Otherwise a row group's whole column is read at once.
  pages.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(input, pages));
  parquet::ArrowReaderProperties batches(/*use_threads=*/false);
  batches.set_pre_buffer(false);
  batches.set_batch_size(rows_in_a_batch(*builder.raw_reader()->metadata()));
  builder.memory_pool(arrow::system_memory_pool())->properties(batches);
  ARROW_ASSIGN_OR_RAISE(const auto file, builder.Build());
  std::shared_ptr<arrow::Schema> schema;
  ARROW_RETURN_NOT_OK(file->GetSchema(&schema));
  ARROW_ASSIGN_OR_RAISE(const bool is_wanted, send_schema(*schema, sink));
  if (!is_wanted) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto reader, file->GetRecordBatchReader());
  return send_batches(*reader, sink);
}

// Arrow's own pool would keep the memory that training needs next.
arrow::ipc::IpcReadOptions ipc_options() {
  arrow::ipc::IpcReadOptions options{.memory_pool = arrow::system_memory_pool()};
  options.use_threads = false;
  return options;
}

Status read_arrow_file(const Input& input, ColumnSink& sink) {
  ARROW_ASSIGN_OR_RAISE(const auto file,
                        arrow::ipc::RecordBatchFileReader::Open(input, ipc_options()));
  ARROW_ASSIGN_OR_RAISE(const bool is_wanted, send_schema(*file->schema(), sink));
  for (int i = 0; is_wanted && i < file->num_record_batches(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, file->ReadRecordBatch(i));
    ARROW_RETURN_NOT_OK(send_rows(*batch, sink));
  }
  return Status::OK();
}

// Arrow itself takes a stream that is cut between two batches for a whole one, and stops at the
// first of two streams in one file.
Status read_arrow_stream(const Input& input, ColumnSink& sink) {
  constexpr std::string_view end_mark("\xFF\xFF\xFF\xFF\0\0\0\0", 8);
  ARROW_ASSIGN_OR_RAISE(const int64_t size, input->GetSize());
  ARROW_ASSIGN_OR_RAISE(const auto end, input->ReadAt(std::max<int64_t>(0, size - 8), 8));
  if (end->ToString() != end_mark) {
    return Status::Invalid(
        "it lacks the mark that ends a stream, so it is cut short or unfinished");
  }
  ARROW_RETURN_NOT_OK(input->Seek(0));
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::ipc::RecordBatchStreamReader::Open(input, ipc_options()));
  ARROW_ASSIGN_OR_RAISE(const bool is_wanted, send_schema(*reader->schema(), sink));
  if (!is_wanted) return Status::OK();
  ARROW_RETURN_NOT_OK(send_batches(*reader, sink));
  ARROW_ASSIGN_OR_RAISE(const int64_t position, input->Tell());
  return position == size ? Status::OK() : Status::Invalid("more follows the end of its stream");
}

Status read_columns(const char* path, ColumnFormat format, ColumnSink& sink) {
  ARROW_ASSIGN_OR_RAISE(const Input input,
                        arrow::io::ReadableFile::Open(path, arrow::system_memory_pool()));
  if (format == ColumnFormat::parquet) return read_parquet(input, sink);
  return format == ColumnFormat::arrow_file ? read_arrow_file(input, sink)
                                            : read_arrow_stream(input, sink);
}

}  // namespace

extern "C" void lockstep_read_columns(const char* path, ColumnFormat format, ColumnSink* sink,
                                      std::string* failure) {
  try {
    const Status status = read_columns(path, format, *sink);
    if (!status.ok()) *failure = status.message().empty() ? status.ToString() : status.message();
  } catch (const parquet::ParquetException& error) {
    *failure = error.what();
  }
}

}  // namespace lockstep
