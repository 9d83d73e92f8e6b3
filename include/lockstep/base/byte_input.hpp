// The bytes of a file or a pipe from first to last, unpacked if they are in gzip.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "lockstep/base/files.hpp"

namespace lockstep {

class ByteInput {
 public:
  // Fills the start of its argument and returns how much, which is 0 only at the end.
  using Source = std::function<size_t(std::span<char>)>;

  explicit ByteInput(const fs::path& path);
  ByteInput(std::string name, Source source);
  // `bytes` must outlive the result.
  static ByteInput of_memory(std::string name, std::string_view bytes);
  ByteInput(ByteInput&& other) noexcept;
  ByteInput& operator=(ByteInput&&) = delete;
  ~ByteInput();

  // Adds at least one byte, and up to 64 KiB, to `bytes`. False at the end.
  bool append_to(std::string& bytes);
  const std::string& name() const { return name_; }

 private:
  class Inflater;

  bool append_raw(std::string& bytes);

  std::string name_;
  Source source_;
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::unique_ptr<Inflater> inflater_;
};

// The extension in small letters, looking past gzip's: ".csv" for "Train.CSV.gz".
std::string format_extension(const fs::path& path);

}  // namespace lockstep
