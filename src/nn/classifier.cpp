#include "lockstep/nn/classifier.hpp"

#include <bit>

#include "row_copies.hpp"

namespace lockstep {
namespace {

// Null places stand for all rows.
Var pick_rows(Var x, int64_t rows, const int32_t* places, Side side) {
  Tape& tape = *x.tape;
  const Var picked = tape.var_of(gather_rows(tape, x.value, rows, places), side);
  tape.record([x, picked, places, rows](Tape& back) {
    const Tensor d_picked = back.gradient_of(picked);
    const Tape::Target dx = back.gradient_target(x);
    if (!dx.add) back.launcher().stream().zero(dx.gradient);
    copy_rows(back, {rows, x.value.cols, {d_picked}, {dx.gradient, places}, /*add=*/true});
  });
  return picked;
}

// [1, sequences] in f32, on the device.
Tensor upload_each(const Tape& tape, const auto& value_of) {
  const std::span<int32_t> bits = tape.pass().id_scratch(Side::target);
  for (size_t i = 0; i < bits.size(); ++i) bits[i] = std::bit_cast<int32_t>(value_of(i));
  const Tensor values = tape.take(DType::f32, 1, std::ssize(bits));
  tape.launcher().stream().copy({bits.data(), DType::f32, Space::host, 1, values.cols}, values);
  return values;
}

}  // namespace

Var first_rows(Var x) {
  const Sequences& sequences = x.tape->pass().sequences();
  return pick_rows(x, sequences.count(), sequences.device_offsets, Side::target);
}

Var copy_of(Var x) { return pick_rows(x, x.value.rows, nullptr, x.side); }

void class_loss(Var logits) {
  Tape& tape = *logits.tape;
  const Pass& pass = tape.pass();
  const PassSettings& settings = pass.settings();
  if (pass.batch().labels.empty() && !settings.training) return;
  // The tape ends here, so the gradient is made in the same pass as the loss.
  const Tensor d_logits = pass.recording() ? tape.first_gradient_target(logits) : Tensor{};

  // The kernel overwrites logits in f32. The column sums of a single row are such a copy.
  const Temporaries temporaries(tape);
  const Tensor& values = logits.value;
  const Tensor wide = tape.take(DType::f32, 1, values.count());
  tape.launcher().stream().zero(wide);
  add_column_sums(tape, values.shaped(1, values.count()), wide);
  const int32_t* const labels = pass.upload(pass.batch().labels);
  launch_typed(tape, values.dtype, [&]<class T>(T) {
    return CrossEntropy<T>{.rows = values.rows,
                           .cols = width_of(values),
                           .logits = wide.as<float>(),
                           .tokens = pass.sequences(Side::target).device_offsets,  // 0, 1, 2...
                           .labels = labels,
                           .losses = settings.losses.as<float>(),
                           .d_logits = d_logits.as<T>(),
                           .weight = settings.loss_weight,
                           .smoothing = settings.label_smoothing};
  });
}

void regression_loss(Var values) {
  Tape& tape = *values.tape;
  const Pass& pass = tape.pass();
  const PassSettings& settings = pass.settings();
  const std::vector<int32_t>& labels = pass.batch().labels;
  if (labels.empty() && !settings.training) return;
  const Tensor d_values = pass.recording() ? tape.first_gradient_target(values) : Tensor{};

  // There is one number a sequence, so general kernels are as fast as one of its own would be.
  const Temporaries temporaries(tape);
  const int64_t count = values.value.rows;
  const Tensor gaps = upload_each(tape, [&](size_t i) { return -std::bit_cast<float>(labels[i]); });
  add_column_sums(tape, values.value.shaped(1, count), gaps);
  auto* const losses = settings.losses.as<float>();
  tape.launcher().launch({CopyRows<float>{count, 1, {gaps.as<float>(), 1}, {losses, 1}}});
  tape.launcher().launch({MultiplyInPlace<float>{count, losses, gaps.as<float>()}});
  if (!pass.recording()) return;

  const Tensor slopes = upload_each(tape, [&](size_t) { return 2 * settings.loss_weight; });
  tape.launcher().launch({MultiplyInPlace<float>{count, slopes.as<float>(), gaps.as<float>()}});
  launch_typed(tape, d_values.dtype,
               [&]<class T>(T) { return Narrow<T>{count, slopes.as<float>(), d_values.as<T>()}; });
}

}  // namespace lockstep
