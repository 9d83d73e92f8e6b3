// The images of Parquet or Arrow files, copied once into a file where each can be read alone.
// Training takes them in random order, and Parquet gives a value only with its neighbours.
#pragma once

#include <functional>
#include <string>

#include "lockstep/base/log.hpp"
#include "lockstep/data/records.hpp"

namespace lockstep {

struct PackedImage {
  int64_t offset = 0;
  int64_t size = 0;
};

class ImagePack {
 public:
  struct Columns {
    std::string image;  // The Hub's Image feature, {bytes, path}, or bytes alone.
    std::string label;
  };
  // `name` is the image's file name, or empty. `row` has the label column, if the files have it.
  using Visitor = std::function<void(PackedImage, const std::string& name, const Record& row)>;

  // The copy is kept in `cache` for other ranks and later runs. If that is empty, it is a temporary
  // file.
  ImagePack(const fs::path& source, const Columns& columns, const fs::path& cache, Log& log);

  void list(const Visitor& visit) const;
  // Any thread may call it.
  std::string read(PackedImage image) const;

 private:
  std::string source_;
  File file_;
};

}  // namespace lockstep
