// lockstep train
#include <algorithm>

#include "commands.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/train/job.hpp"
#include "lockstep/train/stopping.hpp"

namespace lockstep {

int train_command(const Arguments& arguments) {
  const auto has = [&](std::string_view word) { return std::ranges::count(arguments, word) > 0; };
  if (has("--help=opennmt") || has("--help=opennmt-markdown")) {
    fmt::print("{}", has("--help=opennmt") ? opennmt_help() : opennmt_reference());
    return 0;
  }
  if (has("--help") || has("-h") || has("--help=markdown")) {
    fmt::print("{}", has("--help=markdown") ? train_reference() : train_help());
    return 0;
  }
  catch_stop_signals();
  Session session(arguments);
  return session.run([&] {
    TrainOptions options;
    session.world().agree(
        [&] { options = parse_train_options(arguments, session.world().size()); });
    run_job(session.start(options), options);
  });
}

}  // namespace lockstep
