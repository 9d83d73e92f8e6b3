// The flags that stop a run in time, and --background_save.
#include <cctype>
#include <charconv>
#include <map>

#include "draft.hpp"

namespace lockstep {
namespace {

// "90", "45m", "1h30m", "12:00:00" or "2-00:00:00". Absent for anything else, "12:00" included:
// people mean hours by that, and Slurm means minutes.
std::optional<double> parse_duration(std::string_view text) {
  static const std::map<std::string, std::string, std::less<>> units_of_marks{
      {"", "s"}, {"::", "hms"}, {"-::", "dhms"}};
  static const std::map<char, double> seconds_in{{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};
  std::vector<double> numbers;
  std::string marks;
  while (!text.empty()) {
    if (std::isdigit(static_cast<unsigned char>(text.front())) == 0) return std::nullopt;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc{}) return std::nullopt;
    text.remove_prefix(end - text.data());
    if (text.empty()) break;
    marks += text.front();
    text.remove_prefix(1);
  }
  if (const auto known = units_of_marks.find(marks); known != units_of_marks.end()) {
    marks = known->second;
  }
  if (marks.size() != numbers.size()) return std::nullopt;
  double seconds = 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!seconds_in.contains(marks[i])) return std::nullopt;
    seconds += numbers[i] * seconds_in.at(marks[i]);
  }
  return seconds;
}

Option::Apply duration_into(double& target) {
  return [&target](const Setting& setting) {
    const std::optional<double> seconds = parse_duration(setting.text());
    if (!seconds) setting.refuse("give seconds, a time such as 90m or 1h30m, or [D-]HH:MM:SS");
    target = *seconds;
  };
}

}  // namespace

void add_stopping_options(OptionTable& table, TrainOptions& options) {
  table.section("Stopping in time");
  table.rest_are_for_training();
  table.custom("max_time", "TIME", "",
               "Save and exit with 75 before this much time has passed: seconds, 90m or 12:00:00.",
               duration_into(options.stop.max_time));
  table.custom("stop_margin", "TIME", "60",
               "What should be left of a Slurm or PBS allocation once the run has saved.",
               duration_into(options.stop.margin));
  table.add(
      "background_save", options.output.background_save,
      "Write checkpoints from a copy in host memory while training goes on, if there is room.");
}

}  // namespace lockstep
