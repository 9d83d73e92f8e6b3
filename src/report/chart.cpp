#include "chart.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace lockstep {
namespace {

constexpr size_t most_line_points = 800;
constexpr size_t most_dotted_points = 40;
constexpr size_t most_unsmoothed_points = 100;

bool is_finite(const Point& point) { return std::isfinite(point.x) && std::isfinite(point.y); }

// The least is above the most if there are no points.
std::pair<double, double> range_of(const std::vector<Series>& series, double Point::* axis) {
  std::pair<double, double> range{INFINITY, -INFINITY};
  for (const Series& one : series) {
    for (const Point& point : one.points) {
      if (!is_finite(point)) continue;
      range = {std::min(range.first, point.*axis), std::max(range.second, point.*axis)};
    }
  }
  return range;
}

std::vector<Point> points_to_draw(const Series& series) {
  std::vector<Point> all = series.points;
  std::erase_if(all, [](const Point& point) { return !is_finite(point); });
  if (!series.is_line || all.size() <= most_line_points) return all;
  const size_t stride = (2 * all.size() / most_line_points) + 1;
  std::vector<Point> kept{all.front()};
  for (size_t first = 0; first < all.size(); first += stride) {
    const auto part = std::span(all).subspan(first, std::min(stride, all.size() - first));
    const auto [low, high] = std::ranges::minmax_element(part, {}, &Point::y);
    kept.push_back(*std::min(low, high));
    kept.push_back(*std::max(low, high));
  }
  kept.push_back(all.back());
  return kept;
}

// Of finite points, with `reach` more on either side.
std::vector<Point> running_mean(std::vector<Point> points, size_t reach) {
  std::erase_if(points, [](const Point& point) { return !is_finite(point); });
  std::vector<Point> means;
  for (size_t at = 0; at < points.size(); at += (reach / 8) + 1) {
    const size_t first = at - std::min(at, reach);
    const auto around =
        std::span(points).subspan(first, std::min(at + reach + 1, points.size()) - first);
    Point& mean = means.emplace_back();
    for (const Point& point : around) {
      mean.x += point.x / static_cast<double>(around.size());
      mean.y += point.y / static_cast<double>(around.size());
    }
  }
  return means;
}

Scale scale_of(const Axis& axis, std::pair<double, double> range) {
  for (const double value : axis.spanned)
    range = {std::min(range.first, value), std::max(range.second, value)};
  return {axis, range.first, range.second};
}

class Plot {
 public:
  Plot(const Chart& chart, Scale x, Scale y)
      : chart_(chart),
        x_(std::move(x)),
        y_(std::move(y)),
        width_(chart.is_wide ? 560 : 360),
        height_(chart.is_wide ? 270 : 215) {
    for (const Tick& tick : y_.ticks()) {
      left_ = std::max(left_, 9 + (7 * static_cast<double>(tick.label.size())));
    }
  }

  Html svg() const {
    Html marks = axes();
    for (const Series& series : chart_.series) marks += drawn(series);
    if (chart_.best) marks += drawn(*chart_.best);
    return html(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)", width_, height_,
                chart_.title, marks);
  }

 private:
  static constexpr double top = 18;

  double right() const { return width_ - 14; }
  double bottom() const { return height_ - 34; }
  double across(double x) const { return std::lerp(left_, right(), x_.place_of(x)); }
  double down(double y) const { return std::lerp(bottom(), top, y_.place_of(y)); }

  static Html text(double x, double y, std::string_view anchor, std::string_view words) {
    return html(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, words);
  }
  static Html line(double x1, double y1, double x2, double y2) {
    return html(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", x1, y1, x2, y2);
  }
  Html circle(double x, double y, double radius, std::string_view note) const {
    return html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", across(x),
                down(y), radius, note);
  }

  Html axes() const {
    Html marks = line(left_, bottom(), right(), bottom());
    for (const auto& [value, label] : y_.ticks()) {
      marks += line(left_, down(value), right(), down(value));
      marks += text(left_ - 6, down(value) + 4, "end", label);
    }
    for (const auto& [value, label] : x_.ticks()) {
      marks += line(across(value), bottom(), across(value), bottom() + 4);
      marks += text(across(value), bottom() + 16, "middle", label);
    }
    return marks +=
           text((left_ + right()) / 2, height_ - 3, "middle",
                shortened(chart_.x.label, 40) + (chart_.x.is_logarithmic ? " (log scale)" : ""));
  }

  Html drawn(const Series& series) const {
    const std::vector<Point> points = points_to_draw(series);
    Html marks;
    if (series.is_line) {
      Html corners;
      for (const Point& point : points)
        corners += html("{:.1f},{:.1f} ", across(point.x), down(point.y));
      marks += html(R"(<polyline points="{}"><title>{}</title></polyline>)", corners, series.name);
    }
    if (!series.is_line || points.size() <= most_dotted_points) {
      for (const Point& point : points) {
        const std::string note =
            point.note.empty()
                ? fmt::format("{}, {} {}", series.name, chart_.x.label, shown_number(point.x))
                : point.note;
        marks += circle(point.x, point.y, series.is_line ? 2.2 : 3.8,
                        fmt::format("{}: {}", note, shown_number(point.y)));
      }
    }
    return html("<g style=\"color:var(--{})\">{}</g>\n", series.color, marks);
  }

  Html drawn(const BestMark& best) const {
    Html marks;
    if (!best.label.empty()) {
      const double x = across(best.x);
      marks += line(x, top - 3, x, bottom());
      marks += text(std::clamp(x, left_ + 45, width_ - 55), top - 7, "middle", best.label);
    }
    if (best.y && std::isfinite(*best.y))
      marks += circle(best.x, *best.y, 6.5, shown_number(*best.y));
    return html(R"(<g class="best">{}</g>)", marks);
  }

  const Chart& chart_;
  Scale x_;
  Scale y_;
  double width_;
  double height_;
  double left_ = 24;
};

}  // namespace

Html figure_of(const Chart& chart) {
  const auto across = range_of(chart.series, &Point::x);
  if (across.first > across.second) return {};
  const Plot plot(chart, scale_of(chart.x, across),
                  scale_of(chart.y, range_of(chart.series, &Point::y)));
  return html("<figure><figcaption>{}{}</figcaption>{}</figure>\n", chart.title,
              chart.y.is_logarithmic ? " (log scale)" : "", plot.svg());
}

void smooth_if_long(Chart& chart) {
  Series& raw = chart.series.front();
  if (raw.points.size() <= most_unsmoothed_points) return;
  Series means{"running mean", running_mean(raw.points, raw.points.size() / 30), raw.color};
  raw.color = "faint";
  chart.series.push_back(std::move(means));
  chart.title += ", smoothed";
}

bool spans_magnitudes(const std::vector<Series>& series, double Point::* axis, double ratio) {
  const auto [least, most] = range_of(series, axis);
  return least > 0 && most > ratio * least;
}

std::vector<Point> curve_of(const std::vector<LogEntry>& entries, std::string_view metric,
                            bool by_epoch) {
  std::vector<Point> points;
  for (const LogEntry& entry : entries) {
    if (const auto value = find_metric(entry.metrics, metric)) {
      points.push_back({by_epoch ? entry.epoch : static_cast<double>(entry.step), *value});
    }
  }
  return points;
}

}  // namespace lockstep
