// lockstep_sweep.json, from which a sweep resumes.
#pragma once

#include "lockstep/base/files.hpp"
#include "lockstep/base/json_fwd.hpp"
#include "lockstep/sweep/trial.hpp"

namespace lockstep {

inline constexpr std::string_view ledger_file_name = "lockstep_sweep.json";

struct Ledger {
  std::map<std::string, std::string> settings;  // What makes two commands the same sweep.
  std::vector<Trial> trials;
  std::string job_id;  // Slurm's, of the last start.
};

Ledger read_ledger(const fs::path& file);
void write_ledger(const fs::path& file, const Ledger& ledger);

// Also how a trial travels between ranks.
Json trial_to_json(const Trial& trial);
Trial trial_from_json(const Json& object);

}  // namespace lockstep
