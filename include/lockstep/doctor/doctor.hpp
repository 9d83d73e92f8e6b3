// Checks that a launch, its nodes and its output folder are fit for training.
#pragma once

#include <string>

#include "lockstep/train/session.hpp"

namespace lockstep {

struct DoctorOptions {
  std::string output_dir = ".";
  bool use_cpu = false;
  int threads = 0;
  int mebibytes = 64;  // Of the all-reduce, and of each rank's part of the write.
};

// Collective. Prints the report on the root, and throws an AgreedError if it found a problem.
void run_doctor(Session& session, const DoctorOptions& options);

}  // namespace lockstep
