// A file of torch.save: its zip directory, its pickle and its tensors.
#include "harness.hpp"
#include "lockstep/data/torch_tensors.hpp"
#include "tensors.hpp"

void lockstep::fuzzing::read_input(std::string_view input) {
  const TorchFile file(write_input("model.pt", input));
  TorchTensors tensors("model.pt");
  tensors.add_all(file, file.root().find("model").value_or(file.root()));
  read_both_ends(tensors);
}
