// The normal and beta distributions.
#pragma once

namespace lockstep {

// Of the standard normal distribution.
double normal_density(double x);
double normal_cdf(double x);
double normal_quantile(double probability);

double beta_quantile(double probability, double a, double b);

}  // namespace lockstep
