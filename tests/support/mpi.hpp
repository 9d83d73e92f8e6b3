// What a test in a *_mpi_test.cpp file needs. Every rank runs every test, in the same order.
// A failed ASSERT leaves its test early and so strands the other ranks: use EXPECT.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "lockstep/comm/communicator.hpp"
#include "support/files.hpp"

namespace lockstep::testing {

const Communicator& world();

// Returns when every rank has called it.
void barrier();

// Runs `action` on the root, after all ranks have arrived and before any goes on.
void on_root(const std::function<void()>& action);

// The AgreedError that `action` throws; one with code 0 and "(no error)" if it throws none.
AgreedError agreed_error_of(const std::function<void()>& action);

// One scratch folder for all ranks. Making and destroying it are collective.
class SharedFolder {
 public:
  SharedFolder();
  ~SharedFolder();
  SharedFolder(const SharedFolder&) = delete;
  SharedFolder& operator=(const SharedFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::optional<ScratchFolder> owned_;
  std::filesystem::path path_;
};

}  // namespace lockstep::testing
