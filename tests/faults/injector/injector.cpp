// LOCKSTEP_FAULT=RANK,POINT,N,FAULT makes that rank suffer FAULT the Nth time it comes to POINT.
// docs/failures.md lists the points and the faults.
#include "injector.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "lockstep/base/fault_point.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

using Seconds = std::chrono::duration<double>;

double seconds_since_boot() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::atomic<double> last_point = seconds_since_boot();

struct Injection {
  std::string point;
  int count = 0;
  std::string fault;
};

[[noreturn]] void refuse(std::string_view text) {
  print_error(fmt::format("LOCKSTEP_FAULT: cannot read '{}'", text));
  _exit(exit_bad_input);
}

// Has no point unless the fault is this rank's.
Injection read_injection() {
  const char* const given = std::getenv("LOCKSTEP_FAULT");
  if (given == nullptr) return {};
  std::string text = given;
  std::ranges::replace(text, ',', ' ');
  std::string rank;
  Injection injection;
  if (!(std::istringstream(text) >> rank >> injection.point >> injection.count >>
        injection.fault)) {
    refuse(given);
  }
  const char* mine = std::getenv("OMPI_COMM_WORLD_RANK");
  if (mine == nullptr) mine = std::getenv("PMIX_RANK");
  return rank == (mine != nullptr ? mine : "0") ? injection : Injection{};
}

void crash() {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
}

Communicator whole_world() {
  return Communicator(std::make_unique<Communicator::Handle>(Communicator::Handle{MPI_COMM_WORLD}));
}

void suffer(const std::string& fault) {
  if (fault == "kill") {
    raise(SIGKILL);
  } else if (fault == "crash") {
    crash();
  } else if (fault == "freeze") {
    while (raise(SIGSTOP) == 0) {  // The launcher continues a rank before it kills it.
    }
  } else if (fault == "hang") {
    while (true) pause();
  } else if (fault == "spin") {
    while (seconds_since_boot() > 0) sched_yield();
  } else if (fault == "exception") {
    throw RunError("the injected exception");
  } else if (fault == "stop") {
    raise(SIGUSR1);
  } else if (fault == "delay") {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  } else if (fault == "other-collective") {
    whole_world().gather("");
  } else if (fault == "other-exchange") {
    std::array<char, 4> nobodys{};
    const Communicator world = whole_world();
    const Waiting waiting("a message that no rank sends", world.handle().members);
    MPI_Recv(nobodys.data(), 4, MPI_BYTE, MPI_ANY_SOURCE, 999, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (!injector::break_disk(fault)) {
    refuse(fault);
  }
}

}  // namespace

void fault_point(const char* name) {
  static const Injection injection = read_injection();
  static std::atomic<int> visits = 0;
  last_point = seconds_since_boot();
  if (injection.point != name) return;
  const int visit = ++visits;
  if (visit == injection.count) {
    const std::string line = fmt::format("injected at {:.3f}\n", seconds_since_boot());
    if (write(STDOUT_FILENO, line.data(), line.size()) < 0) refuse("standard output");
  }
  if (visit == injection.count || (visit > injection.count && injection.fault == "delay")) {
    suffer(injection.fault);
  }
}

}  // namespace lockstep

// With mpi_yield_when_idle, a rank that waits in MPI calls this without end. Sleeping instead lets
// many stalled jobs share a few cores.
extern "C" int sched_yield() noexcept {
  using namespace lockstep;
  std::this_thread::sleep_for(Seconds(std::min((seconds_since_boot() - last_point) / 200, 4e-3)));
  return 0;
}
