#include "lockstep/base/log.hpp"

#include <unistd.h>

#include "lockstep/base/activity.hpp"
#include "lockstep/base/remarks.hpp"

namespace lockstep {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

}  // namespace

Log::Log(std::FILE* out) : Log(out, out != nullptr && isatty(fileno(out)) == 1) {}

void Log::line(std::string_view text) {
  if (out_ == stdout || out_ == stderr) {
    for (const std::string& waiting : take_remarks()) line(waiting);
  }
  write(fmt::format("{}{}\n{}", status_.empty() ? "" : erase_line, text, status_));
}

void Log::status(std::string text) {
  if (!terminal_ || text == status_) return;
  status_ = std::move(text);
  write(fmt::format("{}{}", erase_line, status_));
}

// A log that cannot be written must not end a run, so failures are ignored.
void Log::write(std::string_view text) {
  if (out_ == nullptr) return;
  heartbeat();
  if (out_ == stdout || out_ == stderr) this_ranks_activity().note_line();
  std::fwrite(text.data(), 1, text.size(), out_);
  std::fflush(out_);
}

}  // namespace lockstep
