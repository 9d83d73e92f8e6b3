#include "lstm_layer.hpp"

#include "row_copies.hpp"
#include "weight_columns.hpp"

namespace lockstep {
namespace {

WeightColumns input_map(const Tape& tape, const LstmLayer& layer) {
  return {tape, layer.weights->input, {0, layer.inputs.cols}};
}

}  // namespace

LstmWeights::LstmWeights(ParameterGroup& group, const std::string& prefix,
                         const std::string& suffix, int64_t inputs, int64_t width)
    : input(group.add({{prefix + "weight_ih" + suffix, {4 * width, inputs}}})),
      hidden(group.add({{prefix + "weight_hh" + suffix, {4 * width, width}}})),
      input_bias(group.add({{prefix + "bias_ih" + suffix, {4 * width}, {}, false}})),
      hidden_bias(group.add({{prefix + "bias_hh" + suffix, {4 * width}, {}, false}})) {}

void LstmLayer::project(const Tape& tape, Range rows) const {
  input_map(tape, *this).apply(rows_of(inputs, rows), rows_of(gates, rows));
}

void LstmLayer::step(const Tape& tape, const TimeStep& step) const {
  const Tensor products = rows_of(gates, step.rows);
  WeightColumns(tape, weights->hidden).apply(rows_of(hidden, step.before), products, true);
  launch_typed(tape, gates.dtype, [&]<class T>(T) {
    return LstmForward<T>{.rows = products.rows,
                          .cols = width_of(hidden),
                          .gates = products.as<T>(),
                          .input_bias = weights->input_bias.value().as<T>(),
                          .hidden_bias = weights->hidden_bias.value().as<T>(),
                          .cells_before = rows_of(cells, step.before).as<T>(),
                          .cells = rows_of(cells, step.after).as<T>(),
                          .hidden = rows_of(hidden, step.after).as<T>()};
  });
}

void LstmLayer::step_back(const Tape& tape, const TimeStep& step, const Tensor& d_hidden,
                          const Tensor& d_cells) const {
  const Tensor d_products = rows_of(gates, step.rows);
  launch_typed(tape, gates.dtype, [&]<class T>(T) {
    return LstmBackward<T>{.rows = d_products.rows,
                           .cols = width_of(hidden),
                           .gates = d_products.as<T>(),
                           .cells_before = rows_of(cells, step.before).as<T>(),
                           .cells = rows_of(cells, step.after).as<T>(),
                           .d_hidden = rows_of(d_hidden, step.after).as<T>(),
                           .d_cells = d_cells.as<T>()};
  });
  WeightColumns(tape, weights->hidden).pull_back(d_products, rows_of(d_hidden, step.before), true);
}

void LstmLayer::input_gradient(const Tape& tape, Range rows, const Tensor& d_inputs) const {
  input_map(tape, *this).pull_back(rows_of(gates, rows), d_inputs);
}

void LstmLayer::add_weight_gradients(const Tape& tape, const TimeOrder& order) const {
  const Temporaries temporaries(tape);
  input_map(tape, *this).add_gradient(inputs, gates);
  WeightColumns(tape, weights->hidden).add_gradient(gather_previous(tape, order, hidden), gates);
  add_bias_gradient(tape, weights->input_bias, gates);
  add_bias_gradient(tape, weights->hidden_bias, gates);
}

Tensor gather_inputs(const Tape& tape, const TimeOrder& order, const Tensor& words,
                     const Dropout& mask) {
  const Tensor inputs = gather_rows(tape, words, words.rows, order.tokens());
  if (mask.probability > 0) apply_dropout(tape, order.dropout(mask), inputs, inputs);
  return inputs;
}

void scatter_input_gradient(const Tape& tape, const TimeOrder& order, const LstmLayer& layer,
                            const Dropout& mask, const Tape::Target& d_words) {
  const Tensor& d_inputs = layer.inputs;
  layer.input_gradient(tape, order.all_rows(), d_inputs);
  if (mask.probability > 0) apply_dropout(tape, order.dropout(mask), d_inputs, d_inputs);
  copy_rows(
      tape,
      {d_inputs.rows, d_inputs.cols, {d_inputs}, {d_words.gradient, order.tokens()}, d_words.add});
}

Tensor gather_previous(const Tape& tape, const TimeOrder& order, const Tensor& states) {
  return gather_rows(tape, states, order.rows(), order.previous());
}

Tensor take_zeros(const Tape& tape, DType dtype, int64_t rows, int64_t cols) {
  const Tensor zeros = tape.take(dtype, rows, cols);
  tape.launcher().stream().zero(zeros);
  return zeros;
}

}  // namespace lockstep
