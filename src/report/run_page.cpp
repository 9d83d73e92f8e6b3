// A run's report.html.
#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "chart.hpp"
#include "confusion_table.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/report/sink.hpp"

namespace lockstep {
namespace {

constexpr double seconds_between_pages = 30;

bool has_curve(std::string_view metric) {
  return !metric.ends_with("_per_second") && !metric.ends_with("_runtime");
}

// The loss, then the evaluation's metrics, then the rest.
std::vector<std::string> curve_names(const std::vector<LogEntry>& entries) {
  std::vector<std::string> names;
  for (const LogEntry& entry : entries) {
    for (const Metric& metric : entry.metrics) {
      if (has_curve(metric.name) && std::ranges::count(names, metric.name) == 0)
        names.push_back(metric.name);
    }
  }
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return std::pair(name != "loss", !name.starts_with("eval_"));
  });
  return names;
}

Html grid_of(const Html& cards) {
  return cards.markup.empty() ? cards : html(R"(<div class="grid">{}</div>)", cards);
}

class RunPage {
 public:
  // `ending` is null while the run goes on.
  RunPage(const RunDescription& run, Observations all, const RunEnding* ending)
      : run_(run),
        all_(all),
        ending_(ending),
        best_metric_(run.best_metric.empty() ? "eval_loss" : run.best_metric) {
    for (const Observation& observation : all) {
      if (observation.result_of.empty()) entries_.push_back(observation.entry);
      speeds_.push_back({.step = observation.entry.step, .metrics = observation.throughput});
      step_ = observation.entry.step;
    }
    if (!all.empty()) phases_ = all.back().phase_seconds;
    if (ending != nullptr) {
      phases_ = ending->phase_seconds;
      step_ = ending->step;
    }
    find_best();
  }

  std::string text() const {
    Html body;
    if (ending_ != nullptr && ending_->kind == RunEnding::Kind::failed) {
      body += html(R"(<p class="failure">{}</p>)", ending_->message);
    }
    body += tiles_of(headlines());
    body += section_of("Curves", grid_of(curves()));
    body += section_of("Final results", grid_of(results()));
    body += confusion_matrices();
    body += section_of("Speed", grid_of(speed()));
    body += section_of("The run", facts());
    const std::string title = run_.name.empty() ? run_.folder.filename().string() : run_.name;
    return page_of(
        title,
        fmt::format("{}, {:%Y-%m-%d %H:%M:%S} UTC", status(), fmt::gmtime(std::time(nullptr))),
        body);
  }

 private:
  // As in training, the evaluation before the first step does not compete, and the first of equals
  // wins.
  void find_best() {
    const double sign = !run_.best_metric.empty() && run_.greater_is_better ? 1 : -1;
    for (const Point& point : curve_of(entries_, best_metric_)) {
      if (point.x == 0 || !std::isfinite(point.y)) continue;
      if (!best_ || sign * point.y > sign * best_->y) best_ = point;
    }
  }

  std::string_view status() const {
    if (ending_ == nullptr) return "Not finished: still running, or killed. As it stood";
    if (ending_->kind == RunEnding::Kind::stopped) return "Stopped, and can be resumed";
    return ending_->kind == RunEnding::Kind::failed ? "Failed" : "Finished";
  }

  NamedTexts headlines() const {
    NamedTexts figures;
    if (run_.total_steps > 0) {
      figures.emplace_back(
          "steps", fmt::format("{} of {}", format_count(step_), format_count(run_.total_steps)));
    }
    if (const std::vector<Point> loss = curve_of(entries_, "loss"); !loss.empty()) {
      figures.emplace_back("last loss", shown_number(loss.back().y));
    }
    if (best_) {
      figures.emplace_back("best " + best_metric_, shown_number(best_->y));
      figures.emplace_back("best step", format_count(std::llround(best_->x)));
    }
    figures.emplace_back("time", shown_seconds(total_seconds(phases_)));
    return figures;
  }

  // All charts have the same steps, so that one can be read against another.
  Chart chart_of(Series series) const {
    Chart chart{.title = series.name, .series = {std::move(series)}};
    chart.x.spanned = {0, static_cast<double>(step_)};
    return chart;
  }

  Html curves() const {
    Html figures;
    for (const std::string& name : curve_names(entries_)) {
      const bool is_evaluation = name.starts_with("eval_");
      Chart chart = chart_of({name, curve_of(entries_, name), is_evaluation ? "c2" : "c0"});
      if (name == "loss" || name == "grad_norm") smooth_if_long(chart);
      chart.y.is_logarithmic =
          name != "learning_rate" && spans_magnitudes(chart.series, &Point::y, 100);
      if (best_ && (is_evaluation || name == "loss")) {
        chart.best = {.x = best_->x, .label = "best: step " + format_count(std::llround(best_->x))};
        if (name == best_metric_) chart.best->y = best_->y;
      }
      figures += figure_of(chart);
    }
    return figures;
  }

  // A run that was made longer has the results of its earlier end too.
  Html results() const {
    Html cards;
    for (const Observation& observation : all_) {
      if (observation.result_of.empty() || observation.entry.step != step_) continue;
      NamedTexts rows;
      for (const auto& [name, value] : observation.entry.metrics) {
        rows.emplace_back(name,
                          name.ends_with("_runtime") ? shown_seconds(value) : shown_number(value));
      }
      cards += html("<figure><figcaption>{}</figcaption>{}</figure>\n", observation.result_of,
                    table_of(rows));
    }
    return cards;
  }

  Html confusion_matrices() const {
    Html sections;
    for (const std::string split : {"eval", "predict"}) {
      const fs::path file = run_.folder / (split + "_confusion_matrix.json");
      // Or the file is another run's.
      const bool has_run = std::ranges::count(all_, split, &Observation::result_of) > 0 ||
                           !curve_of(entries_, split + "_runtime").empty();
      if (has_run && is_there(file))
        sections += section_of("Confusion matrix: " + split, confusion_table(file));
    }
    return sections;
  }

  Html speed() const {
    const double total = std::max(total_seconds(phases_), 1e-9);
    Html rows;
    for (const auto& [name, seconds] : phases_) {
      rows += html(
          R"(<tr><th>{0}</th><td style="width:34%"><div class="bar" style="width:{1:.1f}%"></div></td>)"
          R"(<td class="number">{2}</td><td class="number">{1:.0f}%</td></tr>)",
          name, 100 * seconds / total, shown_seconds(seconds));
    }
    Html cards;
    for (const std::string unit : {"samples", "tokens"}) {
      Chart chart = chart_of({fmt::format("training {} a second", unit),
                              curve_of(speeds_, unit + "_per_second"), "c3"});
      chart.y.spanned = {0};
      cards += figure_of(chart);
    }
    if (!phases_.empty())
      cards +=
          html("<figure><figcaption>time by phase</figcaption><table>{}</table></figure>", rows);
    return cards;
  }

  Html facts() const {
    NamedTexts settings;
    for (const auto& [name, value] : run_.settings) {
      if (value != "null") settings.emplace_back(name, shown_json(value));
    }
    return html(
        R"(<div class="card">{}</div><details class="card"><summary>Settings</summary>{}</details>)",
        table_of(run_.facts), table_of(settings));
  }

  const RunDescription& run_;
  Observations all_;
  const RunEnding* ending_;
  std::string best_metric_;
  std::vector<LogEntry> entries_;  // Without the final results.
  std::vector<LogEntry> speeds_;
  int64_t step_ = 0;
  Metrics phases_;
  std::optional<Point> best_;
};

class PageSink final : public Sink {
 public:
  PageSink(fs::path file, RunDescription run) : file_(std::move(file)), run_(std::move(run)) {}

  void rewrite(Observations all) override {
    write_file(file_, RunPage(run_, all, nullptr).text());
    since_written_ = {};
  }
  void append_last(Observations all) override {
    if (since_written_.seconds() >= seconds_between_pages) rewrite(all);
  }
  void finish(Observations all, const RunEnding& ending) override {
    write_file(file_, RunPage(run_, all, &ending).text());
  }

 private:
  fs::path file_;
  RunDescription run_;
  Stopwatch since_written_;
};

}  // namespace

std::unique_ptr<Sink> make_page_sink(fs::path file, RunDescription run) {
  return std::make_unique<PageSink>(std::move(file), std::move(run));
}

}  // namespace lockstep
