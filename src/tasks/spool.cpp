#include "spool.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"

namespace lockstep {
namespace {

constexpr int64_t spooled_at_once = 1 << 20;

// Nothing is left behind, however the process ends.
File nameless_file() {
  const std::string given = environment_text("TMPDIR");
  const std::string folder = given.empty() ? "/tmp" : given;
  std::string name = folder + "/lockstep-tokens-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) throw RunError("{}: cannot write: {}", folder, system_message());
  close(descriptor);
  File file = File::update(name);
  unlink(name.c_str());
  return file;
}

}  // namespace

void Spool::append(std::string_view bytes) {
  if (is_bound_ && !file_) return;
  held_ += bytes;
  if (std::ssize(held_) >= spooled_at_once && trouble_.empty()) write_held();
}

void Spool::append(const Spool& other) {
  std::string piece;
  for (int64_t at = 0; at < other.written_; at += spooled_at_once) {
    piece.resize(std::min(spooled_at_once, other.written_ - at));
    other.file_->read_at(at, piece.data(), piece.size());
    append(piece);
  }
  append(other.held_);
}

std::optional<File>& Spool::finish() {
  if (file_) write_held();
  return file_;
}

void Spool::write_held() {
  try {
    if (!file_) file_.emplace(nameless_file());
    file_->write_at(written_, held_.data(), held_.size());
    written_ += std::ssize(held_);
    held_.clear();
  } catch (const RunError& error) {
    trouble_ = error.what();
    if (!is_bound_ && written_ > 0) {
      held_.insert(0, written_, '\0');
      file_->read_at(0, held_.data(), written_);
    }
    written_ = 0;
    file_.reset();
  }
}

}  // namespace lockstep
