#include "lockstep/comm/service.hpp"

#include <chrono>
#include <cstdlib>
#include <optional>

#include "lockstep/base/activity.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

struct Message {
  int from;
  std::string text;
};

void send_message(const Communicator& ranks, int to, const std::string& text) {
  check_mpi(
      MPI_Send(text.data(), static_cast<int>(text.size()), MPI_BYTE, to, 0, ranks.handle().comm),
      "MPI_Send");
}

// A blocking receive would spin, and take a core from training.
std::optional<Message> await_message(const Communicator& ranks, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    int found = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, ranks.handle().comm, &found, &status), "MPI_Iprobe");
    if (found == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      continue;
    }
    int size = 0;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &size), "MPI_Get_count");
    Message message{status.MPI_SOURCE, std::string(size, '\0')};
    check_mpi(MPI_Recv(message.text.data(), size, MPI_BYTE, message.from, 0, ranks.handle().comm,
                       MPI_STATUS_IGNORE),
              "MPI_Recv");
    return message;
  }
  return std::nullopt;
}

}  // namespace

Service::Service(const Communicator& ranks, Answer answer)
    : ranks_(ranks.split(0, ranks.rank())), answer_(std::move(answer)) {
  if (ranks_.size() == 1) return;
  ranks_.agree([] {
    int level = 0;
    check_mpi(MPI_Query_thread(&level), "MPI_Query_thread");
    if (level < MPI_THREAD_MULTIPLE) {
      throw RunError("this needs an MPI library that was built with MPI_THREAD_MULTIPLE");
    }
  });
  if (ranks_.is_root())
    server_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

std::string Service::ask(const std::string& question, const std::stop_token& stop) {
  const std::scoped_lock lock(one_at_a_time_);
  if (ranks_.is_root()) return answer_(question);
  send_message(ranks_, 0, question);
  const std::optional<Message> reply = await_message(ranks_, stop);
  return reply ? reply->text : "";
}

void Service::serve(const std::stop_token& stop) {
  ignore_this_threads_heartbeats();
  try {
    while (const std::optional<Message> question = await_message(ranks_, stop)) {
      send_message(ranks_, question->from, ask(question->text));
    }
  } catch (const std::exception& error) {
    // MPI has failed, so the ranks that wait for an answer cannot be told.
    print_error(error.what());
    std::_Exit(exit_run_failure);
  }
}

}  // namespace lockstep
