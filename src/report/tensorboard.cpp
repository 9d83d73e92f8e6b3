// TensorBoard's event files: Event messages, each framed as a TFRecord.
#include <array>
#include <bit>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "growing_file.hpp"
#include "lockstep/report/sink.hpp"
#include "trackers.hpp"

namespace lockstep {
namespace {

using protozero::pbf_writer;

// Field numbers of event.proto and summary.proto.
namespace event {
constexpr int wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7;
constexpr int summary_value = 1, value_tag = 1, simple_value = 2;
constexpr int session_status = 1, status_start = 1;
}  // namespace event

constexpr std::string_view event_file_prefix = "events.out.tfevents.";

constexpr auto castagnoli_table = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82f63b78 : 0);
    table[byte] = crc;
  }
  return table;
}();

uint32_t masked_crc32c(std::string_view bytes) {
  uint32_t crc = ~uint32_t{0};
  for (const char byte : bytes) {
    crc = castagnoli_table[(crc ^ static_cast<uint8_t>(byte)) & 0xff] ^ (crc >> 8);
  }
  return std::rotr(~crc, 15) + 0xa282ead8;
}

// `fill` adds what follows the time and the step.
template <class Fill>
std::string framed_event(double time, int64_t step, const Fill& fill) {
  std::string message;
  pbf_writer writer(message);
  writer.add_double(event::wall_time, time);
  writer.add_int64(event::step, step);
  fill(writer);

  std::string record;
  append_little_endian<uint64_t>(message.size(), record);
  append_little_endian(masked_crc32c(record), record);
  record += message;
  append_little_endian(masked_crc32c(message), record);
  return record;
}

std::string version_event(double time) {
  return framed_event(
      time, 0, [](pbf_writer& writer) { writer.add_string(event::file_version, "brain.Event:2"); });
}

// Every one but the first makes a TensorBoard that is watching drop the points that it has.
std::string start_event(double time) {
  return framed_event(time, 0, [](pbf_writer& writer) {
    pbf_writer(writer, event::session_log).add_enum(event::session_status, event::status_start);
  });
}

class TensorBoardSink final : public Sink {
 public:
  TensorBoardSink(fs::path folder, RunDescription run)
      : folder_(std::move(folder)), run_(std::move(run)) {}

  // Into a new file, since a TensorBoard that is watching never reads the old one's bytes again.
  void rewrite(Observations all) override {
    const double now = unix_time_now();
    make_folders(folder_);
    std::vector<fs::path> replaced;
    bool is_shared = false;
    for (const fs::path& file : fs::directory_iterator(folder_)) {
      const std::string name = file.filename();
      if (!name.starts_with(event_file_prefix)) continue;
      if (name.ends_with("." + run_.id)) {
        replaced.push_back(file);
      } else {
        is_shared = true;
      }
    }
    const double start = all.empty() ? now : all.front().unix_time;
    std::string events = version_event(start);
    // Or an evaluation into the same --logging_dir would hide the curves of training.
    if (!is_shared) events += start_event(start);
    tags_at_step_.clear();
    for (const Observation& observation : all) {
      events += event_of(observation);
      advance();
    }
    file_.emplace(File::create(
        folder_ / fmt::format("{}{:.6f}.{}.{}", event_file_prefix, now, run_.host, run_.id)));
    file_->append(events);
    // Emptied, since a TensorBoard whose file is deleted never goes on to the next.
    for (const fs::path& file : replaced)
      GrowingFile(File::create(file)).append(version_event(start));
  }

  void append_last(Observations all) override { file_->append(event_of(all.back())); }
  void finish(Observations /*all*/, const RunEnding& /*ending*/) override { file_->close(); }

 private:
  std::string event_of(const Observation& observation) {
    const LogEntry& entry = observation.entry;
    if (entry.step != step_) tags_at_step_.clear();
    step_ = entry.step;
    return framed_event(observation.unix_time, entry.step, [&](pbf_writer& writer) {
      pbf_writer summary(writer, event::summary);
      const auto add = [&](const std::string& tag, double number) {
        pbf_writer value(summary, event::summary_value);
        value.add_string(event::value_tag, tag);
        value.add_float(event::simple_value, static_cast<float>(number));
      };
      for (const auto& [name, value] : entry.metrics) {
        // The final model may be the best step's, and its score must not replace the last step's.
        const std::string tag = tracker_name(name);
        add(tags_at_step_.insert(tag).second ? tag : "final/" + tag, value);
      }
      for (const auto& [name, value] : observation.throughput) add("throughput/" + name, value);
      if (tags_at_step_.insert("train/epoch").second) add("train/epoch", entry.epoch);
    });
  }

  fs::path folder_;
  RunDescription run_;
  std::optional<GrowingFile> file_;
  int64_t step_ = 0;
  std::set<std::string> tags_at_step_;
};

}  // namespace

std::unique_ptr<Sink> make_tensorboard_sink(fs::path folder, RunDescription run) {
  return std::make_unique<TensorBoardSink>(std::move(folder), std::move(run));
}

}  // namespace lockstep
