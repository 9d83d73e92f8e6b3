#include "lockstep/report/metrics_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "growing_file.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/report/sink.hpp"

namespace lockstep {
namespace {

Json to_thousandths(Metrics metrics) {
  for (Metric& metric : metrics) metric.value = std::round(metric.value * 1e3) / 1e3;
  return metrics_to_json(metrics);
}

Observation observation_of(const Json& line) {
  Observation observation{
      .entry = LogEntry{.step = line.at("step"), .epoch = line.at("epoch")},
      .result_of = line.value("_result_of", ""),
      .unix_time = line.at("_timestamp"),
      .phase_seconds = metrics_from_json(line.at("_seconds")),
      .throughput = metrics_from_json(line.value("_throughput", Json::object()))};
  Json metrics = Json::object();
  for (const auto& [name, value] : line.items()) {
    if (name != "step" && name != "epoch" && !name.starts_with('_')) metrics[name] = value;
  }
  observation.entry.metrics = metrics_from_json(metrics);
  return observation;
}

bool repeats(const LogEntry& written, const LogEntry& logged) {
  return std::ranges::all_of(logged.metrics, [&](const Metric& metric) {
    const std::optional<double> value = find_metric(written.metrics, metric.name);
    return value &&
           (*value == metric.value || (std::isnan(*value) && !std::isfinite(metric.value)));
  });
}

class MetricsSink final : public Sink {
 public:
  explicit MetricsSink(fs::path path) : path_(std::move(path)) {}

  void rewrite(Observations all) override {
    std::string lines;
    for (const Observation& observation : all) {
      lines += metrics_line(observation);
      advance();
    }
    file_.emplace(GrowingFile::replacing(path_, lines));
  }
  void append_last(Observations all) override { file_->append(metrics_line(all.back())); }
  void finish(Observations /*all*/, const RunEnding& /*ending*/) override { file_->close(); }

 private:
  fs::path path_;
  std::optional<GrowingFile> file_;
};

}  // namespace

std::string metrics_line(const Observation& observation, std::string_view trial) {
  Json line = Json::object();
  if (!trial.empty()) line["trial"] = trial;
  line["step"] = observation.entry.step;
  line["epoch"] = observation.entry.epoch;
  line.update(metrics_to_json(observation.entry.metrics));
  if (!observation.result_of.empty()) line["_result_of"] = observation.result_of;
  line["_timestamp"] = observation.unix_time;
  line["_seconds"] = to_thousandths(observation.phase_seconds);
  if (!observation.throughput.empty()) line["_throughput"] = to_thousandths(observation.throughput);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::vector<Observation> read_metrics_file(const fs::path& file) {
  std::vector<Observation> observations;
  std::istringstream lines;
  try {
    if (fs::is_regular_file(file)) lines.str(read_file(file));
  } catch (const std::exception&) {
    return {};
  }
  for (std::string line; std::getline(lines, line);) {
    try {
      observations.push_back(observation_of(parse_json(line, "")));
    } catch (const std::exception&) {
      continue;
    }
  }
  return observations;
}

RestoredHistory restore_history(std::span<const LogEntry> log, Observations written, double now) {
  std::multimap<int64_t, const Observation*> by_step;
  for (const Observation& observation : written) {
    by_step.emplace(observation.entry.step, &observation);
  }
  RestoredHistory restored;
  for (const LogEntry& entry : log) {
    const auto [first, last] = by_step.equal_range(entry.step);
    const auto found =
        std::find_if(first, last, [&](const auto& at) { return repeats(at.second->entry, entry); });
    if (found != last) {
      restored.observations.push_back(*found->second);
      restored.phase_seconds = written.back().phase_seconds;
    } else {
      restored.observations.push_back(
          {.entry = entry,
           .result_of = find_metric(entry.metrics, "train_runtime") ? "train" : "",
           .unix_time = now});
    }
  }
  return restored;
}

std::unique_ptr<Sink> make_metrics_sink(fs::path file) {
  return std::make_unique<MetricsSink>(std::move(file));
}

}  // namespace lockstep
