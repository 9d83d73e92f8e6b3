#include "lockstep/planning/stages.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

using DeviceMap = std::map<std::string, int>;

// The groups that only this unit uses or, if it has none, all that it uses. A tied weight goes
// wherever it is needed, whatever a map says.
std::vector<int> own_groups(const Model& model, int64_t unit) {
  std::vector<int> own = model.units[unit].groups;
  std::erase_if(own, [&](int group) {
    return std::ranges::count_if(model.units, [&](const Model::Entry& other) {
             return std::ranges::count(other.groups, group) > 0;
           }) > 1;
  });
  return own.empty() ? model.units[unit].groups : own;
}

std::string unit_name(const Model& model, int64_t unit) {
  const std::string& name = model.groups[own_groups(model, unit).front()]->name;
  return name.substr(0, name.find(" ("));
}

// The longest key that names the tensor or a module around it.
DeviceMap::const_iterator entry_for(const DeviceMap& map, std::string name) {
  while (!map.contains(name) && !name.empty()) {
    const size_t dot = name.rfind('.');
    name.resize(dot == std::string::npos ? 0 : dot);
  }
  return map.find(name);
}

int device_of_unit(const Model& model, int64_t unit, const DeviceMap& map,
                   std::set<std::string>& unused) {
  auto first = map.end();
  for (const int group : own_groups(model, unit)) {
    for (const Slot& slot : model.groups[group]->slots) {
      if (slot.is_adapter) continue;
      const auto entry = entry_for(map, slot.name);
      if (entry == map.end()) {
        throw InputError("--device_map: it gives no device for {}, in {}", slot.name,
                         unit_name(model, unit));
      }
      unused.erase(entry->first);
      if (first == map.end()) first = entry;
      if (entry->second == first->second) continue;
      throw InputError(
          "--device_map: it cuts {} in two, with '{}' on device {} and '{}' on device {}; a unit "
          "runs on one device, so give both the same one, or use --device_map auto",
          unit_name(model, unit), first->first, first->second, entry->first, entry->second);
    }
  }
  return first->second;
}

}  // namespace

std::string describe_units(const Model& model, Range units) {
  const std::string first = unit_name(model, units.begin);
  return units.size() == 1 ? first : first + " to " + unit_name(model, units.end - 1);
}

std::vector<int> balance_stages(std::span<const double> unit_costs, std::span<const double> rooms) {
  const int units = static_cast<int>(unit_costs.size());
  const int stages = static_cast<int>(rooms.size());
  std::vector<double> before(units + 1);
  std::partial_sum(unit_costs.begin(), unit_costs.end(), before.begin() + 1);
  // best[s][end]: with units [0, end) on stages [0, s), the least greatest load, and where the last
  // of those stages then starts.
  std::vector best(stages + 1, std::vector(units + 1, std::pair<double, int>{INFINITY, 0}));
  best[0][0].first = 0;
  for (int stage = 0; stage < stages; ++stage) {
    for (int end = stage + 1; end <= units; ++end) {
      for (int start = stage; start < end; ++start) {
        const double load = (before[end] - before[start]) / rooms[stage];
        best[stage + 1][end] =
            std::min(best[stage + 1][end], {std::max(best[stage][start].first, load), start});
      }
    }
  }
  std::vector<int> starts(stages);
  for (int stage = stages - 1, end = units; stage >= 0; --stage) {
    end = starts[stage] = best[stage + 1][end].second;
  }
  return starts;
}

std::vector<int> stages_of_map(const Model& model, const DeviceMap& device_map,
                               std::vector<std::string>& notes) {
  std::set<std::string> unused;
  int last_device = 0;
  for (const auto& [name, device] : device_map) {
    unused.insert(name);
    last_device = std::max(last_device, device);
  }
  std::vector<int> starts;
  for (int unit = 0; unit < std::ssize(model.units); ++unit) {
    const int device = device_of_unit(model, unit, device_map, unused);
    if (device == std::ssize(starts)) starts.push_back(unit);
    if (device + 1 == std::ssize(starts)) continue;
    throw InputError(
        "--device_map: {} is on device {}; the model must run through devices 0, 1, 2 and so on in "
        "that order, and never go back",
        unit_name(model, unit), device);
  }
  if (std::ssize(starts) <= last_device) {
    throw InputError(
        "--device_map: device {} gets no unit of the model; these have no weights of their own: {}",
        starts.size(), join(std::vector(unused.begin(), unused.end())));
  }
  if (!unused.empty()) {
    notes.push_back("--device_map: these have no weights of their own, and no effect: " +
                    join(std::vector(unused.begin(), unused.end())));
  }
  return starts;
}

}  // namespace lockstep
