// An axis of a chart: the range that it shows, and round values to label.
#pragma once

#include <string>
#include <vector>

namespace lockstep {

struct Axis {
  std::string label;
  bool is_logarithmic = false;  // Only if every value is above 0.
  bool is_whole = false;
  std::vector<double> spanned;          // Values that it shows, whatever the points are.
  std::vector<std::string> categories;  // If there are any, values are indices of these.
};

struct Tick {
  double value;
  std::string label;
};

class Scale {
 public:
  // Both ends are finite.
  Scale(const Axis& axis, double least, double most);

  // From 0 to 1.
  double place_of(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void add_even_ticks(bool is_whole);
  void add_power_ticks();

  bool is_logarithmic_;
  double low_;  // Both are logarithms on a logarithmic axis.
  double high_;
  std::vector<Tick> ticks_;
};

}  // namespace lockstep
