#include "distributions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace lockstep {
namespace {

using Shape = SweepParameter::Shape;

constexpr double most_grid_values = 10000;

std::string distribution_of(const SweepSection& section) {
  // clang-format off
  const std::vector<std::string> names{
      "constant", "categorical", "categorical_w_probabilities", "int_uniform", "uniform",
      "q_uniform", "log_uniform", "q_log_uniform", "log_uniform_values", "q_log_uniform_values",
      "inv_log_uniform", "inv_log_uniform_values", "normal", "q_normal", "log_normal",
      "q_log_normal", "beta", "q_beta"};
  // clang-format on
  if (section.has("distribution")) return names[section.choice("distribution", names)];
  if (section.has("value")) return "constant";
  if (section.has("values")) return "categorical";
  if (!section.has("min") && !section.has("max")) {
    section.refuse("give a value, values, min and max, or a distribution");
  }
  const bool whole = section.at("min").is_number_integer() && section.at("max").is_number_integer();
  return whole ? "int_uniform" : "uniform";
}

void set_choices(const Json& values, SweepParameter& parameter) {
  std::set<double> numbers;
  bool all_numbers = true;
  for (const Json& value : values) {
    parameter.values.push_back(value.dump());
    if (value.is_number()) numbers.insert(value.get<double>());
    all_numbers = all_numbers && value.is_number();
  }
  if (!all_numbers || numbers.size() < 2) return;
  const std::vector<double> rising(numbers.begin(), numbers.end());
  for (const Json& value : values) {
    const auto place = std::ranges::lower_bound(rising, value.get<double>()) - rising.begin();
    parameter.positions.push_back(static_cast<double>(place) /
                                  static_cast<double>(rising.size() - 1));
  }
}

void read_choices(const SweepSection& section, SweepParameter& parameter) {
  section.allow_only({"distribution", "values", "probabilities"});
  set_choices(section.list("values"), parameter);
  if (!section.has("probabilities")) return;
  std::vector<double>& shares = parameter.probabilities;
  for (const Json& share : section.list("probabilities")) {
    if (!share.is_number() || share < 0) section.refuse("a probability is a number from 0 to 1");
    shares.push_back(share);
  }
  if (shares.size() != parameter.values.size()) {
    section.refuse(fmt::format("there are {} values and {} probabilities", parameter.values.size(),
                               shares.size()));
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (std::abs(total - 1) > 1e-5) {
    section.refuse(fmt::format("the probabilities add up to {:g}, not to 1", total));
  }
  for (double& share : shares) share /= total;
}

void read_bounds(const SweepSection& section, const std::string& name, SweepParameter& parameter) {
  const bool of_values = name.ends_with("_values");
  const double low = of_values ? section.positive("min") : section.number("min");
  const double high = section.number("max");
  if (low >= high) section.refuse(fmt::format("min {} is not below max {}", low, high));
  parameter.shape = name.find("log") == std::string::npos ? Shape::uniform : Shape::log_uniform;
  parameter.first = of_values ? std::log(low) : low;
  parameter.second = of_values ? std::log(high) : high;
  if (name == "inv_log_uniform") {
    parameter.first = -high;
    parameter.second = -low;
  } else if (name == "int_uniform") {
    parameter.shape = Shape::integer;
    if (low != std::floor(low) || high != std::floor(high)) {
      section.refuse("int_uniform needs whole numbers for min and max");
    }
  }
}

void read_numbers(const SweepSection& section, std::string name, SweepParameter& parameter) {
  std::vector<std::string> keys{"distribution"};
  if (name.starts_with("q_")) {
    name.erase(0, 2);
    keys.emplace_back("q");
    parameter.q = section.positive("q", 1);
  }
  if (name.ends_with("normal")) {
    keys.insert(keys.end(), {"mu", "sigma"});
    parameter.shape = name == "normal" ? Shape::normal : Shape::log_normal;
    parameter.first = section.number("mu", 0);
    parameter.second = section.positive("sigma", 1);
  } else if (name == "beta") {
    keys.insert(keys.end(), {"a", "b"});
    parameter.shape = Shape::beta;
    parameter.first = section.positive("a", 1);
    parameter.second = section.positive("b", 1);
    if (parameter.first + parameter.second > 1e6) section.refuse("a + b is above a million");
  } else {
    keys.insert(keys.end(), {"min", "max"});
    read_bounds(section, name, parameter);
  }
  section.allow_only(keys);
  for (const double quantile : {1e-9, 1 - 1e-9}) {
    if (std::isfinite(std::strtod(parameter.value_at(quantile).c_str(), nullptr))) continue;
    section.refuse(name == "log_uniform"
                       ? "its min and max are exponents of e; log_uniform_values takes the values"
                       : "some of its values are too large for a number");
  }
}

// As in W&B, int_uniform takes in its max, and q_uniform stops short of it.
SweepParameter as_grid_axis(const SweepSection& section, const SweepParameter& parameter) {
  if (!parameter.probabilities.empty()) section.refuse("a grid takes no probabilities");
  if (parameter.shape == Shape::choice) return parameter;
  const bool whole = parameter.shape == Shape::integer;
  if (!whole && (parameter.shape != Shape::uniform || parameter.q == 0)) {
    section.refuse("a grid needs values, int_uniform or q_uniform; or use method: random");
  }
  const double width = parameter.second - parameter.first;
  const double count = whole ? width + 1 : std::ceil(width / parameter.q);
  if (count > most_grid_values) {
    section.refuse(fmt::format("a grid takes at most {} values of it", most_grid_values));
  }
  SweepParameter axis{.name = parameter.name};
  for (int i = 0; i < count; ++i) {
    axis.values.push_back(quantized_text(parameter.first + (i * (whole ? 1 : parameter.q))));
  }
  return axis;
}

void add_parameters(const SweepSection& parameters, const std::string& prefix, bool for_grid,
                    std::vector<SweepParameter>& found) {
  if (parameters.json().empty()) parameters.refuse("there are none");
  for (const auto& member : parameters.json().items()) {
    if (!member.value().is_object()) {
      parameters.refuse(member.key() + " needs `value:`, `values:`, or `min:` and `max:` under it");
    }
    const SweepSection section = parameters.section(member.key());
    SweepParameter parameter{.name = prefix + member.key()};
    if (section.has("parameters")) {
      section.allow_only({"parameters"});
      add_parameters(section.section("parameters"), parameter.name + ".", for_grid, found);
      continue;
    }
    const std::string distribution = distribution_of(section);
    if (distribution == "constant") {
      section.allow_only({"distribution", "value"});
      parameter.values = {section.at("value").dump()};
    } else if (distribution.starts_with("categorical")) {
      read_choices(section, parameter);
    } else {
      read_numbers(section, distribution, parameter);
    }
    found.push_back(for_grid ? as_grid_axis(section, parameter) : parameter);
  }
}

}  // namespace

std::vector<SweepParameter> read_parameters(const SweepSection& parameters, bool for_grid) {
  std::vector<SweepParameter> found;
  add_parameters(parameters, "", for_grid, found);
  std::ranges::sort(found, {}, &SweepParameter::name);
  if (const auto twice = std::ranges::adjacent_find(found, {}, &SweepParameter::name);
      twice != found.end()) {
    parameters.refuse(twice->name + " is given twice");
  }
  return found;
}

}  // namespace lockstep
