// main() of the test programs that run under mpirun. A failure on any rank fails the program.
#include <gtest/gtest.h>

#include <array>

#include "lockstep/comm/mpi_runtime.hpp"
#include "support/mpi.hpp"

namespace lockstep::testing {
namespace {

// GoogleTest has no way to pass a value from main() to a test.
const Communicator* current_world = nullptr;

}  // namespace

const Communicator& world() { return *current_world; }

void barrier() {
  world().agree([] {});
}

void on_root(const std::function<void()>& action) {
  barrier();
  world().agree([&] {
    if (world().is_root()) action();
  });
}

AgreedError agreed_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const AgreedError& error) {
    return error;
  }
  return {0, "(no error)"};
}

SharedFolder::SharedFolder()
    : path_(world().agree_on_root([&] { return owned_.emplace().path().string(); })) {}

SharedFolder::~SharedFolder() { barrier(); }

}  // namespace lockstep::testing

int main(int argc, char** argv) {
  const lockstep::MpiRuntime mpi;
  const lockstep::Communicator world = mpi.world();
  lockstep::testing::current_world = &world;
  if (!world.is_root()) GTEST_FLAG_SET(brief, true);
  ::testing::InitGoogleTest(&argc, argv);
  std::array failed{static_cast<double>(RUN_ALL_TESTS())};
  world.sum(failed);
  lockstep::testing::current_world = nullptr;
  return failed[0] > 0 ? 1 : 0;
}
