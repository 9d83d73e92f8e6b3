// A safetensors file.
#include <cstring>

#include "harness.hpp"
#include "lockstep/data/safetensors.hpp"
#include "tensors.hpp"

void lockstep::fuzzing::read_input(std::string_view input) {
  std::string file(input);
  // An edit that changes the header's length is otherwise refused at once.
  const size_t end = file.find("}}", 8);
  if (file.size() % 4 != 0 && end != std::string::npos) {
    const uint64_t length = std::min(file.find_first_not_of(' ', end + 2), file.size()) - 8;
    std::memcpy(file.data(), &length, sizeof length);
  }
  read_both_ends(*open_safetensors(write_input("model.safetensors", file)));
}
