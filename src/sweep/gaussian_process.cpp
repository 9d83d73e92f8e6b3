#include "gaussian_process.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lockstep {
namespace {

// The medians of log-normal priors, without which a handful of trials is always overfitted.
constexpr double usual_length = 0.5;
constexpr double usual_noise = 0.05;
constexpr double least_variance = 1e-8;

// Over as many elements as `left` has.
double dot_product(const std::vector<double>& left, const std::vector<double>& right) {
  return std::inner_product(left.data(), left.data() + left.size(), right.data(), 0.0);
}

}  // namespace

GaussianProcess::GaussianProcess(std::vector<bool> ordered, std::vector<Position> positions,
                                 std::vector<double> values)
    : ordered_(std::move(ordered)),
      positions_(std::move(positions)),
      values_(std::move(values)),
      scales_(ordered_.size(), usual_length) {
  scales_.push_back(usual_noise);
  double best = refactor();
  for (const double stride : {2.5, 2.0, 1.4}) {
    for (double& scale : scales_) {
      const double start = scale;
      double chosen = start;
      for (const double tried : {start * stride, start / stride}) {
        scale = tried;
        if (const double posterior = refactor(); posterior > best) {
          best = posterior;
          chosen = tried;
          break;
        }
      }
      scale = chosen;
    }
  }
  refactor();
}

GaussianProcess::Belief GaussianProcess::predict(const Position& position) const {
  const std::vector<double> row = whitened_covariances(position);
  return {dot_product(row, whitened_),
          std::sqrt(std::max(1 - dot_product(row, row), least_variance))};
}

void GaussianProcess::observe(const Position& position, double value) {
  positions_.push_back(position);
  values_.push_back(value);
  factor_next();
}

double GaussianProcess::covariance(const Position& left, const Position& right) const {
  double squares = 0;
  for (size_t axis = 0; axis < left.size(); ++axis) {
    double apart = left[axis] - right[axis];
    if (apart != 0 && !ordered_[axis]) apart = 1;
    squares += apart * apart / (scales_[axis] * scales_[axis]);
  }
  const double distance = std::sqrt(5 * squares);
  return (1 + distance + (distance * distance / 3)) * std::exp(-distance);
}

std::vector<double> GaussianProcess::whitened_covariances(const Position& position) const {
  std::vector<double> row;
  row.reserve(factor_.size() + 1);
  for (size_t i = 0; i < factor_.size(); ++i) {
    row.push_back((covariance(position, positions_[i]) - dot_product(row, factor_[i])) /
                  factor_[i][i]);
  }
  return row;
}

// Cholesky's method by rows, so that one more observation costs one more row.
void GaussianProcess::factor_next() {
  const size_t next = factor_.size();
  std::vector<double> row = whitened_covariances(positions_[next]);
  const double noise = scales_.back() * scales_.back();
  const double diagonal = std::sqrt(std::max(1 + noise - dot_product(row, row), least_variance));
  whitened_.push_back((values_[next] - dot_product(row, whitened_)) / diagonal);
  row.push_back(diagonal);
  factor_.push_back(std::move(row));
}

double GaussianProcess::refactor() {
  factor_.clear();
  whitened_.clear();
  while (factor_.size() < positions_.size()) factor_next();
  double posterior = -dot_product(whitened_, whitened_) / 2;
  for (const std::vector<double>& row : factor_) posterior -= std::log(row.back());
  for (size_t i = 0; i < scales_.size(); ++i) {
    const bool is_noise = i == ordered_.size();
    const double z =
        is_noise ? std::log(scales_[i] / usual_noise) / 2 : std::log(scales_[i] / usual_length);
    posterior -= z * z / 2;
  }
  return posterior;
}

}  // namespace lockstep
