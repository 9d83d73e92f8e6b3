// lockstep doctor
#include "lockstep/doctor/doctor.hpp"

#include <algorithm>

#include "flags.hpp"

namespace lockstep {
namespace {

bool parse_doctor_flags(const Arguments& arguments, DoctorOptions& options) {
  CLI::App app(
      "Checks the ranks, their cores and GPUs, an all-reduce and the output folder.\n"
      "Start it as you would start training. It exits with 1 if training would fail.",
      "lockstep doctor");
  app.add_option("--output_dir,--output-dir", options.output_dir,
                 "the folder that training will write to; it is left as it is")
      ->capture_default_str();
  app.add_flag("--use_cpu,--use-cpu", options.use_cpu, "leave the GPUs out, as in train");
  app.add_option("--threads", options.threads, "threads for each rank, as in train")
      ->check(CLI::Range(1, 4096));
  app.add_option("--mebibytes", options.mebibytes,
                 "the size of the all-reduce, and of each rank's part of the write")
      ->check(CLI::Range(1, 4096))
      ->capture_default_str();
  return parse_flags(app, arguments);
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  DoctorOptions options;
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    parse_doctor_flags({"--help"}, options);
    return 0;
  }
  Session session;
  return session.run([&] {
    session.world().agree([&] { parse_doctor_flags(arguments, options); });
    run_doctor(session, options);
  });
}

}  // namespace lockstep
