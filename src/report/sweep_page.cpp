#include "lockstep/report/sweep_page.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "chart.hpp"
#include "lockstep/base/paths.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/report/metrics_file.hpp"

namespace lockstep {
namespace {

using Trial = SweepPageTrial;

constexpr auto leaders_colors = std::to_array<std::string_view>({"c0", "c1", "c2", "c3", "c4"});
constexpr size_t most_curves = 50;
constexpr size_t most_numbers_as_categories = 6;

bool has_score(const Trial& trial) { return trial.score && std::isfinite(*trial.score); }

std::optional<double> number_in(const std::string& json) {
  double number = 0;
  const char* const end = json.data() + json.size();
  const auto [stop, error] = std::from_chars(json.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::string shown_parameter(const Trial& trial, const std::string& name) {
  const auto found = trial.parameters.find(name);
  if (found == trial.parameters.end()) return "";
  const std::optional<double> number = number_in(found->second);
  return number ? shown_number(*number) : shown_json(found->second);
}

// So that no name is read as a scheme or a query.
std::string in_a_url(std::string_view name) {
  std::string coded;
  for (const unsigned char letter : name) {
    const bool is_plain = std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    coded += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return coded;
}

class SweepView {
 public:
  SweepView(const fs::path& folder, const SweepPage& sweep) : folder_(folder), sweep_(sweep) {
    for (const Trial& trial : sweep.trials) {
      ranked_.push_back(&trial);
      for (const auto& parameter : trial.parameters) parameters_.insert(parameter.first);
    }
    std::ranges::stable_sort(ranked_, {}, [&](const Trial* trial) {
      if (!has_score(*trial)) return HUGE_VAL;
      return sweep.greater_is_better ? -*trial->score : *trial->score;
    });
    if (!ranked_.empty() && has_score(*ranked_.front())) winner_ = ranked_.front();
  }

  std::string text() const {
    Html body = tiles_of(headlines());
    body += section_of("Ranking", ranking());
    if (!sweep_.best_command.empty()) {
      body += section_of("To repeat the winner", html("<pre>{}</pre>", sweep_.best_command));
    }
    if (winner_ != nullptr) {
      Html figures;
      for (const std::string& name : parameters_) figures += score_against(name);
      figures += score_by_order();
      body += section_of("Score against each parameter",
                         html(R"(<div class="grid">{}</div>)", figures));
    }
    body += section_of("Curves", curves());
    return page_of(sweep_.title,
                   fmt::format("A {} search for the {} {}",
                               sweep_.method == "bayes" ? "Bayesian" : sweep_.method,
                               sweep_.greater_is_better ? "highest" : "lowest", sweep_.metric),
                   body);
  }

 private:
  NamedTexts headlines() const {
    NamedTexts figures{{"trials", format_count(std::ssize(ranked_))}};
    if (winner_ != nullptr) {
      figures.emplace_back("best " + sweep_.metric, shown_number(*winner_->score));
      figures.emplace_back("best trial", winner_->name);
    }
    double seconds = 0;
    for (const Trial* trial : ranked_) seconds += trial->seconds;
    figures.emplace_back("time, summed over the trials", shown_seconds(seconds));
    return figures;
  }

  Html link_to(const Trial& trial) const {
    if (!is_there(folder_ / trial.name / report_file_name)) return html("{}", trial.name);
    return html(R"(<a href="./{}/{}">{}</a>)", in_a_url(trial.name), report_file_name, trial.name);
  }

  Html ranking() const {
    Html heads;
    for (const std::string& name : parameters_)
      heads += html(R"(<th class="number">{}</th>)", name);
    Html rows;
    for (int place = 1; const Trial* trial : ranked_) {
      Html cells;
      for (const std::string& name : parameters_) {
        cells +=
            html(R"(<td class="number">{}</td>)", shortened(shown_parameter(*trial, name), 40));
      }
      const bool is_ranked = has_score(*trial);
      rows += html(
          R"(<tr class="{}"><td>{}</td><td style="white-space:nowrap">{}</td><td class="number">{}</td>{})"
          "<td class=\"number\">{}</td><td title=\"{}\">{}</td></tr>\n",
          trial == winner_ ? "winner" : "", is_ranked ? std::to_string(place++) : "",
          link_to(*trial), is_ranked ? shown_number(*trial->score) : "", cells,
          shown_seconds(trial->seconds), trial->note,
          trial->note.empty() ? trial->state : trial->state + ": " + shortened(trial->note, 40));
    }
    return html(
        R"(<div class="card"><table><tr><th></th><th>trial</th><th class="number">{}</th>{})"
        R"(<th class="number">time</th><th>state</th></tr>{}</table></div>)",
        sweep_.metric, heads, rows);
  }

  // Many numbers go on a scale, and anything else into categories.
  Html score_against(const std::string& name) const {
    std::vector<const Trial*> trials = ranked_;
    std::erase_if(trials, [&](const Trial* trial) {
      return !has_score(*trial) || !trial->parameters.contains(name);
    });
    // Words first, then numbers by size.
    std::map<std::pair<std::optional<double>, std::string>, std::string> labels;
    for (const Trial* trial : trials) {
      const std::string& value = trial->parameters.at(name);
      labels[{number_in(value), value}] = shown_parameter(*trial, name);
    }
    if (labels.size() < 2) return {};
    const bool has_repeats = labels.size() < trials.size();
    const bool is_numeric =
        labels.begin()->first.first && (labels.size() > most_numbers_as_categories || !has_repeats);

    Chart chart{.title = fmt::format("{} against {}", sweep_.metric, name),
                .x = {.label = name, .is_whole = true},
                .series = {{.is_line = false}}};
    if (!is_numeric) {
      for (const auto& label : labels) chart.x.categories.push_back(label.second);
    }
    for (const Trial* trial : trials) {
      const std::string& value = trial->parameters.at(name);
      const auto place = labels.find({number_in(value), value});
      const double x = is_numeric ? *place->first.first
                                  : static_cast<double>(std::distance(labels.begin(), place));
      chart.x.is_whole = chart.x.is_whole && x == std::round(x);
      chart.series[0].points.push_back(
          {x, *trial->score,
           fmt::format("{}, {} {}", trial->name, name, shown_parameter(*trial, name))});
      if (trial == winner_) chart.best = {.x = x, .y = trial->score};
    }
    chart.x.is_logarithmic = spans_magnitudes(chart.series, &Point::x, 20);
    return figure_with_fitting_scale(std::move(chart));
  }

  Html score_by_order() const {
    Chart chart{.title = sweep_.metric + " as the sweep went on",
                .x = {.label = "trials begun", .is_whole = true},
                .series = {{.is_line = false}}};
    for (double begun = 0; const Trial& trial : sweep_.trials) {
      chart.series[0].points.push_back({++begun, trial.score.value_or(NAN), trial.name});
      if (&trial == winner_) chart.best = {.x = begun, .y = trial.score};
    }
    return figure_with_fitting_scale(std::move(chart));
  }

  // One trial that all but diverged would otherwise flatten the rest.
  static Html figure_with_fitting_scale(Chart chart) {
    chart.y.is_logarithmic = spans_magnitudes(chart.series, &Point::y, 30);
    return figure_of(chart);
  }

  Html curves() const {
    const size_t drawn = std::min(ranked_.size(), most_curves);
    const auto color_of = [](size_t place) {
      return place < leaders_colors.size() ? leaders_colors[place] : "faint";
    };
    Html figures;
    for (const std::string& metric : std::set<std::string>{sweep_.metric, "loss"}) {
      // Trials with different batch sizes compare by the epoch, and not by the step.
      Chart chart{.title = metric, .x = {.label = "epoch", .spanned = {0}}, .is_wide = true};
      for (size_t place = drawn; place-- > 0;) {
        chart.series.push_back({ranked_[place]->name,
                                curve_of(ranked_[place]->history, metric, /*by_epoch=*/true),
                                color_of(place)});
      }
      figures += figure_with_fitting_scale(std::move(chart));
    }
    if (figures.markup.empty()) return {};
    Html legend;
    for (size_t place = 0; place < std::min(drawn, leaders_colors.size() + 1); ++place) {
      const std::string others = fmt::format("the next {}", drawn - place);
      legend += html(R"html(<span><i style="color:var(--{})"></i>{}</span>)html", color_of(place),
                     place < leaders_colors.size() ? shortened(ranked_[place]->name, 40) : others);
    }
    return html(R"(<p class="legend">{}</p><div class="grid wide">{}</div>)", legend, figures);
  }

  const fs::path& folder_;
  const SweepPage& sweep_;
  std::vector<const Trial*> ranked_;
  const Trial* winner_ = nullptr;
  std::set<std::string> parameters_;
};

}  // namespace

void write_sweep_report(const fs::path& folder, const SweepPage& sweep) {
  SweepPage with_curves = sweep;
  std::string lines;
  for (Trial& trial : with_curves.trials) {
    std::vector<Observation> observations =
        read_metrics_file(folder / trial.name / metrics_file_name);
    if (observations.empty())
      observations = restore_history(trial.history, {}, unix_time_now()).observations;
    const bool needs_history = trial.history.empty();
    for (const Observation& observation : observations) {
      lines += metrics_line(observation, trial.name);
      if (needs_history && observation.result_of.empty())
        trial.history.push_back(observation.entry);
    }
  }
  write_file(folder / metrics_file_name, lines);
  write_file(folder / report_file_name, SweepView(folder, with_curves).text());
}

}  // namespace lockstep
