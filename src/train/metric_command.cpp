#include "metric_command.hpp"

#include <algorithm>
#include <array>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/text/utf8.hpp"
#include "lockstep/train/stopping.hpp"
#include "shell_command.hpp"

namespace lockstep {
namespace {

constexpr size_t most_bytes_quoted = 2000;
constexpr auto reserved_names = std::to_array<std::string_view>(
    {"", "loss", "runtime", "samples", "samples_per_second", "steps_per_second"});

std::string_view without_last_blanks(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string quoted_end(std::string_view stream, std::string_view text) {
  text = without_last_blanks(text);
  if (text.empty()) return "";
  const size_t skipped = text.size() - std::min(text.size(), most_bytes_quoted);
  return fmt::format("; its standard {}: {}{}", stream, skipped > 0 ? "..." : "",
                     mended_utf8(text.substr(skipped)));
}

// All of the output, or else its last line, since libraries print what they like before it.
Json object_in(std::string_view out) {
  const auto parsed = [](std::string_view text) {
    try {
      return parse_json(text, "");
    } catch (const InputError&) {
      return Json();
    }
  };
  out = without_last_blanks(out);
  const Json whole = parsed(out);
  return whole.is_object() ? whole : parsed(out.substr(out.rfind('\n') + 1));
}

}  // namespace

void add_command_metrics(const TextEvaluationOptions& options, const fs::path& predictions,
                         Metrics& metrics) {
  const CommandOutcome outcome =
      run_shell_command(options.metric_command, fs::absolute(predictions).string(),
                        options.metric_command_timeout, stop_is_requested);
  const auto failure = [&](const std::string& cause) {
    return RunError("--metric_command, given {}, {}{}{}", predictions.string(), cause,
                    quoted_end("output", outcome.out), quoted_end("error", outcome.err));
  };
  if (!outcome.failure.empty()) throw failure(outcome.failure);
  const Json printed = object_in(outcome.out);
  if (!printed.is_object()) throw failure(R"(printed no JSON object, such as {"score": 0.5})");
  for (const auto& item : printed.items()) {
    // Python's NaN is read as null, and is never the best.
    if (item.value().is_number() || item.value().is_null()) continue;
    throw failure(fmt::format("gave \"{}\" a value that is not a number", item.key()));
  }
  for (Metric metric : metrics_from_json(printed)) {
    if (metric.name.starts_with("eval_")) metric.name.erase(0, 5);
    if (std::ranges::count(reserved_names, metric.name) > 0) {
      throw failure(fmt::format("may not name a metric \"{}\"", metric.name));
    }
    std::erase_if(metrics, [&](const Metric& known) { return known.name == metric.name; });
    metrics.push_back(metric);
  }
}

}  // namespace lockstep
