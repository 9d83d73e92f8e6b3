// lockstep generate
#include <algorithm>

#include "commands.hpp"
#include "lockstep/train/generation.hpp"

namespace lockstep {

int generate_command(const Arguments& arguments) {
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    fmt::print("{}", generate_help());
    return 0;
  }
  Session session(arguments, stderr);
  return session.run([&] {
    GenerateOptions options;
    session.world().agree([&] { options = parse_generate_options(arguments); });
    run_generation(session.start(options.run), options);
  });
}

}  // namespace lockstep
