#include "lockstep/nn/layers.hpp"
#include "typed_launch.hpp"

namespace lockstep {
namespace {

void apply(const Tape& tape, const Dropout& mask, const Tensor& in, const Tensor& out) {
  launch_typed(tape, in.dtype, [&]<class T>(T) {
    return ApplyDropout<T>{in.rows, width_of(in), in.as<T>(), out.as<T>(), mask};
  });
}

}  // namespace

Var dropout(Var x, float probability) {
  Tape& tape = *x.tape;
  const Dropout mask = tape.next_dropout(probability);
  if (mask.probability == 0) return x;
  const Var y = tape.new_var(x.value.dtype, x.value.rows, x.value.cols);
  apply(tape, mask, x.value, y.value);
  tape.record([x, y, mask](Tape& back) {
    apply(back, mask, back.gradient_of(y), back.first_gradient_target(x));
  });
  return y;
}

}  // namespace lockstep
