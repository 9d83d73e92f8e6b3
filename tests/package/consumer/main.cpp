// Trains with the flags that it is given, but for a length of its own choice.
#include "lockstep/train/job.hpp"

int main(int argc, char** argv) {
  lockstep::Session session;
  return session.run([&] {
    std::vector<std::string> flags(argv + 1, argv + argc);
    flags.insert(flags.end(), {"--max_steps", "3"});
    lockstep::TrainOptions options;
    session.world().agree(
        [&] { options = lockstep::parse_train_options(flags, session.world().size()); });
    lockstep::run_job(session.start(options), options);
  });
}
