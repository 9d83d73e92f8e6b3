#include "bayes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gaussian_process.hpp"
#include "lockstep/sweep/search.hpp"
#include "statistics.hpp"

namespace lockstep {
namespace {

constexpr size_t most_observations = 150;  // The fit's time grows with the cube of this.
constexpr int candidates_anywhere = 300;
constexpr int candidates_near_the_best = 200;

struct CostedPoint {
  const SweepPoint* point;
  double cost;
};

double imputed_cost(const Trial& trial, Impute way, const SweepMetric& metric, double worst) {
  if (way == Impute::worst || trial.reports.empty()) return worst;
  if (way == Impute::latest) return metric.cost(trial.reports.back());
  return metric.cost(metric.maximize ? std::ranges::max(trial.reports)
                                     : std::ranges::min(trial.reports));
}

// Best first. Past the limit, the best and the newest are kept.
std::vector<CostedPoint> observations_of(std::span<const Trial> trials, const SweepMetric& metric) {
  std::optional<double> worst;
  for (const Trial& trial : trials) {
    if (trial.score) worst = std::max(worst.value_or(-HUGE_VAL), metric.cost(*trial.score));
  }
  std::vector<CostedPoint> seen;
  if (!worst) return seen;
  for (const Trial& trial : trials) {
    const std::optional<Impute> way =
        trial.is_pending() ? metric.impute_while_running : metric.impute;
    if (!way) continue;
    seen.push_back({&trial.point, trial.score ? metric.cost(*trial.score)
                                              : imputed_cost(trial, *way, metric, *worst)});
  }
  const auto by_cost = [](const CostedPoint& one) { return std::pair(one.cost, one.point); };
  std::ranges::sort(seen, {}, by_cost);
  if (seen.size() > most_observations) {
    std::ranges::sort(std::span(seen).subspan(most_observations / 2), std::greater(),
                      &CostedPoint::point);
    seen.resize(most_observations);
    std::ranges::sort(seen, {}, by_cost);
  }
  return seen;
}

// With mean 0 and variance 1. The logarithm keeps one very bad trial from making all others look
// alike. Empty if all are alike.
std::vector<double> standardized_costs(std::span<const CostedPoint> seen) {
  const double best = seen.front().cost;
  double spread = seen[seen.size() / 2].cost - best;
  if (spread == 0) spread = seen.back().cost - best;
  if (spread == 0) return {};
  std::vector<double> costs;
  for (const CostedPoint& one : seen) costs.push_back(std::log1p((one.cost - best) / spread));
  const auto count = static_cast<double>(costs.size());
  const double mean = std::accumulate(costs.begin(), costs.end(), 0.0) / count;
  for (double& cost : costs) cost -= mean;
  const double deviation =
      std::sqrt(std::inner_product(costs.begin(), costs.end(), costs.begin(), 0.0) / count);
  for (double& cost : costs) cost /= deviation;
  return costs;
}

std::vector<SweepPoint> candidates_around(const SweepPoint& best, RandomKey key) {
  std::vector<SweepPoint> points;
  for (int i = 0; i < candidates_anywhere + candidates_near_the_best; ++i) {
    SweepPoint& point = points.emplace_back(random_point(best.size(), key.child(i)));
    if (i < candidates_anywhere) continue;
    const double reach = 0.8 / (1 << (i % 4));
    for (size_t axis = 0; axis < best.size(); ++axis) {
      // Reflected at the ends, where an unbounded distribution has its wildest values.
      const double moved = std::abs(best[axis] + (reach * (point[axis] - 0.5)));
      point[axis] = std::clamp(1 - std::abs(1 - moved), 1e-7, 1 - 1e-7);
    }
  }
  return points;
}

double expected_improvement(GaussianProcess::Belief belief, double best) {
  const double z = (best - belief.mean) / belief.deviation;
  return belief.deviation * ((z * normal_cdf(z)) + normal_density(z));
}

}  // namespace

std::vector<SweepPoint> promising_points(const SweepFile& file, std::span<const Trial> trials,
                                         RandomKey key) {
  std::vector<size_t> axes;
  std::vector<bool> ordered;
  for (size_t i = 0; i < file.parameters.size(); ++i) {
    if (file.parameters[i].is_constant()) continue;
    axes.push_back(i);
    ordered.push_back(file.parameters[i].is_ordered());
  }
  const auto position_of = [&](const SweepPoint& point) {
    GaussianProcess::Position position;
    for (const size_t i : axes) position.push_back(file.parameters[i].position_at(point[i]));
    return position;
  };

  const std::vector<CostedPoint> seen = observations_of(trials, file.metric);
  if (seen.size() < std::clamp<size_t>(axes.size() + 1, 3, 10)) return {};
  std::vector<double> costs = standardized_costs(seen);
  if (costs.empty()) return {};
  double best = costs.front();
  std::vector<GaussianProcess::Position> positions;
  positions.reserve(seen.size());
  for (const CostedPoint& one : seen) positions.push_back(position_of(*one.point));
  GaussianProcess model(std::move(ordered), std::move(positions), std::move(costs));
  // A running trial is taken to score as predicted, so that the next one looks elsewhere.
  for (const Trial& trial : trials) {
    if (!trial.is_pending() || file.metric.impute_while_running) continue;
    const GaussianProcess::Position position = position_of(trial.point);
    const double predicted = model.predict(position).mean;
    model.observe(position, predicted);
    best = std::min(best, predicted);
  }

  std::vector<std::pair<double, SweepPoint>> scored;
  for (SweepPoint& point : candidates_around(*seen.front().point, key)) {
    const double gain = expected_improvement(model.predict(position_of(point)), best);
    scored.emplace_back(gain, std::move(point));
  }
  std::ranges::sort(scored, std::greater());
  std::vector<SweepPoint> points;
  points.reserve(scored.size());
  for (auto& [gain, point] : scored) points.push_back(std::move(point));
  return points;
}

}  // namespace lockstep
