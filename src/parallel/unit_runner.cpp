#include "lockstep/parallel/unit_runner.hpp"

namespace lockstep {

PassCost dry_run(const Model& model, const Batch& batch, bool training) {
  const std::unique_ptr<Stream> stream = make_dry_stream();
  DryLauncher launcher(*stream);
  UnitRunner runner(model, launcher, {});
  const int units = static_cast<int>(model.units.size());
  runner.forward_all(batch, {.training = training});
  for (int unit = units - 1; training && unit >= 0; --unit) runner.backward(unit);
  PassCost cost = runner.peak();
  cost.flops = launcher.flops();
  return cost;
}

UnitRunner::UnitRunner(const Model& model, Launcher& launcher, const PassCost& capacity)
    : model_(model),
      activations_(launcher.stream(), capacity.activation_bytes, "activations"),
      carried_(launcher.stream(), capacity.carried_bytes, "activations between units"),
      pass_(launcher, activations_),
      frames_(model.units.size(), Frame{Tape(pass_)}) {}

void UnitRunner::begin(const Batch& batch, const PassSettings& settings) {
  activations_.rewind();
  pass_.begin(batch, settings);
  current_ = {};
}

void UnitRunner::forward(int unit) {
  Frame& frame = frames_[unit];
  const bool training = pass_.settings().training;
  // The input's gradient lies below the mark: the unit before reads it after this one is freed.
  frame.d_input = training && current_
                      ? activations_.take(current_.dtype, current_.rows, current_.cols)
                      : Tensor{};
  frame.mark = activations_.mark();
  frame.output = model_.units[unit].unit->forward(frame.tape.begin(unit, current_, frame.d_input));
  current_ = frame.output.value;
  if (training) return;

  carried_.rewind();
  current_ = carried_.take(current_.dtype, current_.rows, current_.cols);
  pass_.launcher().stream().copy(frame.output.value, current_);
  activations_.rewind(frame.mark);
}

void UnitRunner::forward_all(const Batch& batch, const PassSettings& settings) {
  begin(batch, settings);
  for (int unit = 0; unit < std::ssize(frames_); ++unit) forward(unit);
}

void UnitRunner::backward(int unit) {
  Frame& frame = frames_[unit];
  const bool is_last = unit + 1 == std::ssize(frames_);
  frame.tape.backward(frame.output, is_last ? Tensor{} : frames_[unit + 1].d_input);
  activations_.rewind(frame.mark);
}

}  // namespace lockstep
