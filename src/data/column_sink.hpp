// What passes between Lockstep and its Arrow module, which is loaded when a file first needs it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

// Takes a file's rows, each as an object. Whatever it throws ends the reading.
class ColumnSink {
 public:
  // `metadata` is the schema's entry "huggingface", or empty. False if no row is wanted.
  virtual bool begin(std::string_view metadata) = 0;
  virtual void null() = 0;
  virtual void boolean(bool value) = 0;
  virtual void integer(int64_t value) = 0;
  virtual void natural(uint64_t value) = 0;
  virtual void real(double value) = 0;
  virtual void text(std::string_view value) = 0;
  virtual void bytes(std::string_view value) = 0;
  virtual void open_list() = 0;
  virtual void open_object() = 0;
  virtual void key(std::string_view name) = 0;
  virtual void close() = 0;

 protected:
  ~ColumnSink() = default;
};

enum class ColumnFormat : uint8_t { parquet, arrow_file, arrow_stream };

// `failure` is left empty, or says why the file cannot be read any further.
extern "C" void lockstep_read_columns(const char* path, ColumnFormat format, ColumnSink* sink,
                                      std::string* failure);

}  // namespace lockstep
