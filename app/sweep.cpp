// lockstep sweep
#include "lockstep/sweep/sweep.hpp"

#include <algorithm>

#include "commands.hpp"
#include "lockstep/config/sweep_options.hpp"
#include "lockstep/train/stopping.hpp"

namespace lockstep {

int sweep_command(const Arguments& arguments) {
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    fmt::print("{}", sweep_help());
    return 0;
  }
  catch_stop_signals();
  Session session(arguments);
  return session.run([&] { run_sweep(session, arguments); });
}

}  // namespace lockstep
