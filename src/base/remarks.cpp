#include "lockstep/base/remarks.hpp"

#include <mutex>
#include <set>
#include <utility>

namespace lockstep {
namespace {

// A data set may have thousands of files, all saved in the same way.
constexpr size_t most_remarks_waiting = 50;

struct Remarks {
  std::mutex mutex;
  std::set<std::string> given;
  std::vector<std::string> waiting;
};

Remarks& remarks_of_process() {
  static Remarks remarks;
  return remarks;
}

}  // namespace

void remark(const std::string& text) {
  Remarks& remarks = remarks_of_process();
  const std::scoped_lock lock(remarks.mutex);
  if (remarks.waiting.size() > most_remarks_waiting || !remarks.given.insert(text).second) return;
  const bool has_room = remarks.waiting.size() < most_remarks_waiting;
  remarks.waiting.push_back(has_room ? text : "note: further notes on files are left out");
}

std::vector<std::string> take_remarks() {
  Remarks& remarks = remarks_of_process();
  const std::scoped_lock lock(remarks.mutex);
  return std::exchange(remarks.waiting, {});
}

std::vector<std::string> all_remarks() {
  Remarks& remarks = remarks_of_process();
  const std::scoped_lock lock(remarks.mutex);
  return {remarks.given.begin(), remarks.given.end()};
}

}  // namespace lockstep
