#include "lockstep/train/allocation.hpp"

#include <sys/stat.h>

#include <ctime>
#include <sstream>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "shell_command.hpp"

namespace lockstep {
namespace {

using WallClock = std::chrono::system_clock;

// Far beyond any queue's limit, and small enough that adding it to a time cannot overflow.
constexpr int64_t longest_allocation_seconds = int64_t{10} * 365 * 24 * 3600;

// The command's output, or nothing if it is missing, fails or is slow.
std::string ask_scheduler(const std::string& command, const std::string& job) {
  try {
    const CommandOutcome outcome = run_shell_command(command, job, /*deadline_seconds=*/10);
    return outcome.failure.empty() ? outcome.out : "";
  } catch (const Error&) {
    return "";
  }
}

// [[[DAYS-]HOURS:]MINUTES:]SECONDS. Slurm's UNLIMITED, NOT_SET and INVALID give nothing.
std::optional<int64_t> seconds_in(std::string_view text) {
  int64_t total = 0;
  for (const int64_t unit : {1, 60, 3600, 24 * 3600}) {
    const size_t mark = text.find_last_of(":-");
    const auto count = parse_natural(text.substr(mark == std::string_view::npos ? 0 : mark + 1));
    if (!count || *count > longest_allocation_seconds / unit) break;
    total += *count * unit;
    if (mark == std::string_view::npos) return total;
    text = text.substr(0, mark);
  }
  return std::nullopt;
}

std::optional<std::time_t> slurm_end(const std::string& job) {
  // Slurm sets this from version 23.02.
  if (const auto end = environment_number("SLURM_JOB_END_TIME"); end > 0) return end;
  // The time left needs no time zone. An array's own id lists all its tasks, hence the %A.
  const std::time_t now = std::time(nullptr);
  std::istringstream lines(ask_scheduler("squeue --noheader --format='%A %L' --jobs", job));
  for (std::string id, left; lines >> id >> left;) {
    if (const auto seconds = seconds_in(left); id == job && seconds) return now + *seconds;
  }
  return std::nullopt;
}

// qstat prints times in its own time zone.
std::string pbs_status(const std::string& job) { return ask_scheduler("TZ=UTC0 qstat -f", job); }

std::string pbs_attribute(const std::string& status, std::string_view name) {
  const std::string label = fmt::format("\n    {} = ", name);
  const size_t line = status.find(label);
  if (line == std::string::npos) return "";
  const size_t value = line + label.size();
  return status.substr(value, status.find('\n', value) - value);
}

std::optional<std::time_t> pbs_end(const std::string& job) {
  // TORQUE gives the limit in a variable, and writes the node file as the job starts.
  const auto given = seconds_in(environment_text("PBS_WALLTIME"));
  if (struct stat nodes{};
      given > 0 && stat(environment_text("PBS_NODEFILE").c_str(), &nodes) == 0) {
    return nodes.st_mtime + *given;
  }
  // resources_used.walltime would be minutes behind, so this counts from the start.
  const std::string status = pbs_status(job);
  const auto limit = seconds_in(pbs_attribute(status, "Resource_List.walltime"));
  for (const char* name : {"stime", "start_time"}) {  // OpenPBS, TORQUE
    std::tm start{};
    if (limit > 0 &&
        strptime(pbs_attribute(status, name).c_str(), "%a %b %d %T %Y", &start) != nullptr) {
      return timegm(&start) + *limit;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<WallClock::time_point> allocation_end() {
  std::optional<std::time_t> end;
  if (const std::string slurm_job = environment_text("SLURM_JOB_ID"); !slurm_job.empty()) {
    end = slurm_end(slurm_job);
  } else if (const std::string pbs_job = environment_text("PBS_JOBID"); !pbs_job.empty()) {
    end = pbs_end(pbs_job);
  }
  if (!end || *end > std::time(nullptr) + longest_allocation_seconds) return std::nullopt;
  return WallClock::from_time_t(*end);
}

bool was_requeued() {
  if (environment_number("SLURM_RESTART_COUNT") > 0 ||
      environment_number("LOCKSTEP_RESTART_COUNT") > 0) {
    return true;
  }
  const std::string job = environment_text("PBS_JOBID");
  if (job.empty() || !environment_text("SLURM_JOB_ID").empty()) return false;
  const std::string status = pbs_status(job);
  return parse_natural(pbs_attribute(status, "run_count")) > 1 ||  // OpenPBS
         parse_natural(pbs_attribute(status, "start_count")) > 1;  // TORQUE
}

}  // namespace lockstep
