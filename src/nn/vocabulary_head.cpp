#include <algorithm>
#include <stdexcept>
#include <utility>

#include "lockstep/kernels/product.hpp"
#include "lockstep/nn/layers.hpp"
#include "row_copies.hpp"

namespace lockstep {
namespace {

struct Labelled {
  int64_t count = 0;
  const int32_t* tokens = nullptr;  // On the device.
};

Labelled find_labelled(Pass& pass, Side side) {
  const std::vector<int32_t>& labels = pass.batch().labels;
  const std::span<int32_t> tokens = pass.order_scratch(side);
  if (labels.size() != tokens.size()) {
    throw std::logic_error("a language model's batch needs a label or no_label for each token");
  }
  int64_t count = 0;
  for (int32_t token = 0; token < std::ssize(labels); ++token) {
    if (labels[token] != no_label) tokens[count++] = token;
  }
  // All of the scratch goes, so that the memory that is taken does not depend on the labels.
  return {count, pass.upload(tokens)};
}

}  // namespace

VocabularyHead::VocabularyHead(Parameter table, int64_t most_logits)
    : table_(std::move(table)), most_logits_(most_logits) {}

VocabularyHead VocabularyHead::scaled_by(float scale) && {
  scale_ = scale;
  return std::move(*this);
}

VocabularyHead VocabularyHead::with_bias(Parameter bias) && {
  bias_ = std::move(bias);
  return std::move(*this);
}

Var VocabularyHead::operator()(LazyVar x) const {
  Tape& tape = *x.var.tape;
  const Pass& pass = tape.pass();
  if (pass.settings().cache != nullptr) return last_logits(x);
  if (pass.recording()) {
    // The table's gradient may have no memory until the backward.
    tape.record([this, x](Tape& back) { loss(x, back.first_gradient_target(x.var)); });
  } else if (!pass.batch().labels.empty()) {
    loss(x, {});
  }
  return tape.new_var(x.var, 0);
}

Var VocabularyHead::last_logits(LazyVar x) const {
  Tape& tape = *x.var.tape;
  const Sequences& sequences = tape.pass().sequences();
  const Tensor table = table_.value();
  const Var logits = tape.new_var(DType::f32, sequences.count(), table.rows);

  const Temporaries temporaries(tape);
  const Tensor last = tape.take(table.dtype, sequences.count(), table.cols);
  copy_rows(tape,
            {last.rows, last.cols, {tape.value_of(x), tape.pass().cached().last_tokens}, {last}});
  tape.launcher().multiply(
      {.a = last, .b = table, .out = logits.value, .transpose_b = true, .scale = scale_});
  if (bias_) {
    launch_typed(tape, table.dtype, [&]<class T>(T) {
      return AddToLogits<T>{last.rows, width_of(logits.value), logits.value.as<float>(),
                            bias_->value().as<T>()};
    });
  }
  return logits;
}

void VocabularyHead::loss(LazyVar x, const Tensor& dx) const {
  Tape& tape = *x.var.tape;
  Pass& pass = tape.pass();
  Launcher& launcher = tape.launcher();
  const Temporaries temporaries(tape);
  const Tensor in = tape.value_of(x);
  const Tensor table = table_.value();
  const Labelled labelled = find_labelled(pass, x.var.side);
  const int32_t* const labels = pass.upload(pass.batch().labels);
  const Tensor losses = tape.take(DType::f32, in.rows, 1);
  const Tensor correct = tape.take(DType::f32, in.rows, 1);
  launcher.stream().zero(losses);
  launcher.stream().zero(correct);
  if (dx) launcher.stream().zero(dx);

  const int64_t most_rows = std::min(in.rows, std::max<int64_t>(most_logits_ / table.rows, 1));
  for (int64_t first = 0; first < labelled.count || first == 0; first += most_rows) {
    const Temporaries of_chunk(tape);
    const int64_t rows = std::min(most_rows, labelled.count - first);
    // Room for a full chunk is taken even for a short or an empty one.
    const auto take = [&](DType dtype, int64_t cols) {
      return tape.take(dtype, most_rows, cols).shaped(rows, cols);
    };
    const Tensor picked = take(in.dtype, in.cols);
    const Tensor logits = take(DType::f32, table.rows);
    Tensor d_logits;
    if (dx) d_logits = in.dtype == DType::f32 ? logits : take(in.dtype, table.rows);
    // Likewise for the partial sums, whose size follows the rows.
    const bool trains_bias = dx && bias_ && bias_->trainable();
    const Tiles most_tiles{trains_bias ? most_rows : 0, width_of(logits)};
    auto* const partials = tape.take(DType::f32, most_tiles.blocks(), table.rows).as<float>();
    if (rows == 0) break;

    const int32_t* const tokens = labelled.tokens + first;
    copy_rows(tape, {rows, in.cols, {in, tokens}, {picked}});
    launcher.multiply(
        {.a = picked, .b = table, .out = logits, .transpose_b = true, .scale = scale_});
    launch_typed(tape, in.dtype, [&]<class T>(T) {
      return CrossEntropy<T>{.rows = rows,
                             .cols = width_of(logits),
                             .logits = logits.as<float>(),
                             .tokens = tokens,
                             .labels = labels,
                             .losses = losses.as<float>(),
                             .d_logits = d_logits.as<T>(),
                             .weight = pass.settings().loss_weight,
                             .smoothing = pass.settings().label_smoothing,
                             .bias = bias_ ? bias_->value().as<T>() : nullptr,
                             .correct = correct.as<float>()};
    });
    if (!dx) continue;
    if (trains_bias) {
      const Tiles tiles{rows, width_of(logits)};
      launch_typed(tape, in.dtype, [&]<class T>(T) {
        return PartialColumnSums<T>{tiles.count(), tiles, d_logits.as<T>(), partials};
      });
      launcher.launch(
          {AddPartials{table.rows, tiles.blocks(), partials, bias_->gradient().as<float>()}});
    }
    if (table_.trainable()) {
      launcher.multiply({.a = d_logits,
                         .b = picked,
                         .out = table_.gradient(),
                         .transpose_a = true,
                         .add = true,
                         .scale = scale_});
    }
    launcher.multiply({.a = d_logits, .b = table, .out = picked, .scale = scale_});
    copy_rows(tape, {rows, in.cols, {picked}, {dx, tokens}});
  }
  const Sequences& sequences = pass.sequences(x.var.side);
  const auto sum_sequences = [&](const Tensor& of_tokens, const Tensor& sums) {
    launcher.launch({SumSequences{sequences.count(), sequences.device_offsets,
                                  of_tokens.as<float>(), sums.as<float>()}});
  };
  sum_sequences(losses, pass.settings().losses);
  if (pass.settings().correct) sum_sequences(correct, pass.settings().correct);
}

}  // namespace lockstep
