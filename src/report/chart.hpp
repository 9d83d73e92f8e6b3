// Line and scatter charts, as inline SVG.
#pragma once

#include <optional>

#include "html.hpp"
#include "lockstep/report/reporter.hpp"
#include "scale.hpp"

namespace lockstep {

struct Point {
  double x = 0;
  double y = 0;
  std::string note;  // Shown under the pointer, in place of the series' name.
};

struct Series {
  std::string name;
  std::vector<Point> points;      // Those that are not finite are left out.
  std::string_view color = "c0";  // A variable of the style sheet.
  bool is_line = true;
};

// A ring around a point, or a dashed line at its x.
struct BestMark {
  double x = 0;
  std::optional<double> y;
  std::string label;  // If empty, there is no line.
};

struct Chart {
  std::string title;
  Axis x{.label = "step", .is_whole = true};
  Axis y;
  std::vector<Series> series;  // Later ones are drawn on top.
  std::optional<BestMark> best;
  bool is_wide = false;  // For a grid of class "wide".
};

// Nothing if no point is finite. A long line keeps its highs and lows, and drops what is between.
Html figure_of(const Chart& chart);

// Whether the values along `axis` are all above 0, and differ by more than `ratio` times.
bool spans_magnitudes(const std::vector<Series>& series, double Point::* axis, double ratio);

// For a chart of one line: fades it, and draws its running mean on top.
void smooth_if_long(Chart& chart);

// The metric against the step, or the epoch.
std::vector<Point> curve_of(const std::vector<LogEntry>& entries, std::string_view metric,
                            bool by_epoch = false);

}  // namespace lockstep
