// GLUE's scores of predicted labels. One that would be 0 / 0 is 0.
#pragma once

#include <span>

namespace lockstep {

// Of the class 1, among labels that are 0 or 1.
double binary_f1(std::span<const double> predicted, std::span<const double> wanted);

// Of labels that are 0 or 1, this is also Matthews' correlation.
double pearson(std::span<const double> predicted, std::span<const double> wanted);

// Equal values share the mean of their ranks.
double spearman(std::span<const double> predicted, std::span<const double> wanted);

}  // namespace lockstep
