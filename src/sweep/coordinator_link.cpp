#include "coordinator_link.hpp"

#include <chrono>

#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/train/stopping.hpp"

namespace lockstep {
namespace {

constexpr std::chrono::milliseconds relay_interval(100);

// A note may quote a file's bytes.
std::string message_of(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

CoordinatorLink::CoordinatorLink(const Communicator& world, Coordinator* coordinator)
    : world_(world),
      coordinator_(coordinator),
      service_(world, [this](const std::string& question) { return answer(question); }),
      relay_([this](const std::stop_token& abandoned) { relay_stops(abandoned); }) {}

std::optional<Trial> CoordinatorLink::next(const Communicator& group) {
  const Waiting waiting("the next trial");
  const std::string trial =
      group.agree_on_root([&] { return service_.ask(message_of({{"next", world_.rank()}})); });
  if (trial.empty()) return std::nullopt;
  return trial_from_json(Json::parse(trial));
}

std::string CoordinatorLink::judge(const std::string& name, size_t first,
                                   std::span<const double> reports) {
  const Waiting waiting("the sweep's verdict");
  return service_.ask(message_of({{"judge", name},
                                  {"first", first},
                                  {"reports", std::vector(reports.begin(), reports.end())}}));
}

void CoordinatorLink::record(const Trial& trial) {
  const Waiting waiting("the sweep to record a trial");
  service_.ask(message_of({{"record", trial_to_json(trial)}}));
}

void CoordinatorLink::close() {
  const Waiting waiting("the other trials");
  world_.agree([] {});
  is_closing_ = true;
  world_.agree([&] { relay_.join(); });
}

std::string CoordinatorLink::answer(const std::string& question) const {
  try {
    const Json asked = Json::parse(question);
    if (asked.contains("stop")) {
      if (asked.at("stop").get<bool>()) {
        coordinator_->stop(fmt::format("rank {} got a signal", asked.at("rank").get<int>()));
      }
      return coordinator_->should_stop() ? "stop" : "";
    }
    if (asked.contains("next")) {
      const std::optional<Trial> trial = coordinator_->next(asked.at("next"));
      return trial ? message_of(trial_to_json(*trial)) : "";
    }
    if (asked.contains("judge")) {
      return coordinator_->judge(asked.at("judge"), asked.at("first"),
                                 asked.at("reports").get<std::vector<double>>());
    }
    coordinator_->record(trial_from_json(asked.at("record")));
  } catch (const std::exception& error) {
    coordinator_->give_up(Error(exit_code_of(error), error.what()));
  }
  return "";
}

void CoordinatorLink::relay_stops(const std::stop_token& abandoned) {
  try {
    while (!is_closing_ && !abandoned.stop_requested()) {
      const Json question{{"stop", stop_is_requested()}, {"rank", world_.rank()}};
      if (!service_.ask(message_of(question), abandoned).empty()) {
        request_stop();
        return;
      }
      std::this_thread::sleep_for(relay_interval);
    }
  } catch (const std::exception& error) {
    // The coordinator is out of reach, so the trial had better be saved.
    print_error(error.what());
    request_stop();
  }
}

}  // namespace lockstep
