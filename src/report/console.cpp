#include <algorithm>
#include <cmath>

#include "lockstep/report/reporter.hpp"

namespace lockstep {
namespace {

std::string format_value(double value) {
  const double size = std::abs(value);
  if (size < 1e9 && value == std::round(value)) return fmt::format("{:.0f}", value);
  return size < 1e-2 || size >= 1e9 ? fmt::format("{:.4g}", value) : fmt::format("{:.4f}", value);
}

bool is_speed(const Metric& metric) { return metric.name.ends_with("_per_second"); }

class ConsoleReporter final : public Reporter {
 public:
  ConsoleReporter(Log& log, int64_t total_steps) : log_(log), total_steps_(total_steps) {}

  void report(const LogEntry& entry) override {
    std::string line =
        fmt::format("step {}/{}  epoch {:.2f}", entry.step, total_steps_, entry.epoch);
    for (const Metric& metric : entry.metrics) {
      if (!is_speed(metric))
        line += fmt::format("  {} {}", metric.name, format_value(metric.value));
    }
    log_.line(line);
  }

 private:
  Log& log_;
  int64_t total_steps_;
};

}  // namespace

std::unique_ptr<Reporter> make_console_reporter(Log& log, int64_t total_steps) {
  return std::make_unique<ConsoleReporter>(log, total_steps);
}

void print_results(Log& log, std::string_view split, const Metrics& metrics) {
  size_t width = 0;
  for (const Metric& metric : metrics) width = std::max(width, metric.name.size());
  log.info("***** {} metrics *****", split);
  for (const Metric& metric : metrics) {
    log.info("  {:<{}} = {}", metric.name, width, format_value(metric.value));
  }
}

}  // namespace lockstep
