// Gaussian process regression with a Matérn 5/2 kernel, and a length scale for each axis.
#pragma once

#include <vector>

namespace lockstep {

class GaussianProcess {
 public:
  // Along an ordered axis, in [0, 1]. Along another, two places are equal or 1 apart.
  using Position = std::vector<double>;

  struct Belief {
    double mean;
    double deviation;
  };

  // Fits the length scales and the noise to `values`, which have mean 0 and variance 1.
  GaussianProcess(std::vector<bool> ordered, std::vector<Position> positions,
                  std::vector<double> values);

  Belief predict(const Position& position) const;
  // Adds an observation, and keeps the fit.
  void observe(const Position& position, double value);

 private:
  double covariance(const Position& left, const Position& right) const;
  // L^-1 k, where k holds the covariances with the observations that are factored.
  std::vector<double> whitened_covariances(const Position& position) const;
  void factor_next();
  // Factors all observations anew, and returns the log posterior of the scales.
  double refactor();

  std::vector<bool> ordered_;
  std::vector<Position> positions_;
  std::vector<double> values_;
  std::vector<double> scales_;               // The length of each axis, then the noise's deviation.
  std::vector<std::vector<double>> factor_;  // The rows of L, where L L^T is the covariance.
  std::vector<double> whitened_;             // L^-1 values
};

}  // namespace lockstep
