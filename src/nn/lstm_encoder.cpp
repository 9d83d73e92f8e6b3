#include <fmt/core.h>

#include "lstm_layer.hpp"
#include "row_copies.hpp"

namespace lockstep {
namespace {

// Each sequence's last state in all layers and directions, side by side.
struct LastStates {
  Var hidden;
  Var cells;
  int64_t cols;

  Tensor by_sequence(const Tensor& values) const {
    return values.shaped(values.count() / cols, cols);
  }
};

// One direction of one layer. It writes its own columns of what all of them share.
class Sweep {
 public:
  struct Places {
    Var out;
    int64_t out_col;
    LastStates last;
    int64_t last_col;
  };

  Sweep(const LstmWeights& weights, const TimeOrder& order, WordVectors in, const Dropout& mask,
        const Places& places)
      : order_(order), in_(in), mask_(mask), places_(places), layer_{&weights} {}

  void forward(const Tape& tape) {
    const DType dtype = in_.values.value.dtype;
    const int64_t width = layer_.weights->hidden.value().cols;
    layer_.inputs = gather_inputs(tape, order_, in_.values.value, mask_);
    layer_.gates = tape.take(dtype, order_.rows(), 4 * width);
    for (Tensor* states : {&layer_.hidden, &layer_.cells}) {
      *states = tape.take(dtype, order_.states(), width);
      tape.launcher().stream().zero(rows_of(*states, {0, order_.starts()}));
    }
    layer_.project(tape, order_.all_rows());
    order_.each_step([&](const TimeStep& step) { layer_.step(tape, step); });

    const LastStates& last = places_.last;
    const int64_t running = order_.running();
    copy_rows(tape, {order_.rows(),
                     width,
                     {rows_of(layer_.hidden, order_.all_after())},
                     in_output(places_.out.value)});
    copy_rows(tape, {running, width, {layer_.hidden, order_.last()}, in_last(last.hidden.value)});
    copy_rows(tape, {running, width, {layer_.cells, order_.last()}, in_last(last.cells.value)});
  }

  void backward(Tape& tape) const {
    const Tape::Target d_in = in_.trained ? tape.gradient_target(in_.values) : Tape::Target{};
    const Temporaries temporaries(tape);
    const int64_t width = layer_.hidden.cols;
    const int64_t running = order_.running();
    const Tensor d_hidden = take_zeros(tape, layer_.hidden.dtype, order_.states(), width);
    // A sequence's row waits here until the way back reaches its last step.
    const Tensor d_cells = tape.take(layer_.cells.dtype, order_.starts(), width);
    const LastStates& last = places_.last;
    copy_rows(tape, {order_.rows(),
                     width,
                     in_output(tape.gradient_of(places_.out)),
                     {rows_of(d_hidden, order_.all_after())}});
    copy_rows(
        tape,
        {running, width, in_last(tape.gradient_of(last.hidden)), {d_hidden, order_.last()}, true});
    copy_rows(tape, {running, width, in_last(tape.gradient_of(last.cells)), {d_cells}});

    order_.each_step_from_last(
        [&](const TimeStep& step) { layer_.step_back(tape, step, d_hidden, d_cells); });
    layer_.add_weight_gradients(tape, order_);
    if (in_.trained) scatter_input_gradient(tape, order_, layer_, mask_, d_in);
  }

 private:
  PlacedRows in_output(const Tensor& values) const {
    return {values, order_.tokens(), places_.out_col};
  }
  PlacedRows in_last(const Tensor& values) const {
    return {places_.last.by_sequence(values), order_.sequences(), places_.last_col};
  }

  TimeOrder order_;
  WordVectors in_;
  Dropout mask_;
  Places places_;
  LstmLayer layer_;
};

Var join_last_states(Var tokens, const LastStates& last) {
  Tape& tape = *tokens.tape;
  const int64_t sequences = tape.pass().sequences().count();
  const Tensor& top = tokens.value;
  const Var all =
      tape.new_var(top.dtype, top.rows + (sequences * 2 * last.cols / top.cols), top.cols);
  const auto states_in = [=](const Tensor& joined) {
    return rows_of(joined, {top.rows, joined.rows}).shaped(sequences, 2 * last.cols);
  };
  tape.launcher().stream().copy(top, rows_of(all.value, {0, top.rows}));
  for (const int half : {0, 1}) {
    const Tensor part = last.by_sequence((half == 0 ? last.hidden : last.cells).value);
    copy_rows(tape,
              {sequences, last.cols, {part}, {states_in(all.value), nullptr, half * last.cols}});
  }
  tape.record([=](Tape& back) {
    const Tensor d_all = back.gradient_of(all);
    back.launcher().stream().copy(rows_of(d_all, {0, top.rows}),
                                  back.first_gradient_target(tokens));
    for (const int half : {0, 1}) {
      const Tensor d_part =
          last.by_sequence(back.first_gradient_target(half == 0 ? last.hidden : last.cells));
      copy_rows(back,
                {sequences, last.cols, {states_in(d_all), nullptr, half * last.cols}, {d_part}});
    }
  });
  return all;
}

}  // namespace

LstmEncoder::LstmEncoder(ParameterGroup& group, const std::string& name,
                         const RecurrentSettings& settings, int directions, bool bridge)
    : settings_(settings), directions_(directions) {
  const int64_t width = settings.hidden / directions;
  for (int64_t layer = 0; layer < settings.layers; ++layer) {
    for (int direction = 0; direction < directions; ++direction) {
      weights_.emplace_back(group, name + ".rnn.",
                            fmt::format("_l{}{}", layer, direction == 0 ? "" : "_reverse"),
                            layer == 0 ? settings.inputs : settings.hidden, width);
    }
  }
  if (!bridge) return;
  const int64_t bridged = settings.layers * width;
  for (const char* half : {".bridge.0", ".bridge.1"}) {
    bridge_.emplace_back(group, std::vector{name + half}, bridged, bridged, 0);
  }
}

Var LstmEncoder::operator()(WordVectors words) const {
  Tape& tape = *words.values.tape;
  const DType dtype = words.values.value.dtype;
  const int64_t width = settings_.hidden / directions_;
  // OpenNMT's bridge cuts each sequence's states into as many rows as there are directions.
  const auto new_states = [&] {
    const int64_t rows = tape.pass().sequences().count() * directions_;
    return tape.var_of(take_zeros(tape, dtype, rows, settings_.layers * width), Side::source);
  };
  LastStates last{new_states(), new_states(), settings_.layers * settings_.hidden};
  const TimeOrder onwards(tape.pass(), Side::source);
  const TimeOrder backwards =
      directions_ > 1 ? TimeOrder(tape.pass(), Side::source, true) : onwards;

  WordVectors in = words;
  for (int64_t layer = 0; layer < settings_.layers; ++layer) {
    const Dropout mask = tape.next_dropout(layer == 0 ? settings_.word_dropout : settings_.dropout);
    const Var out = tape.new_var(in.values, settings_.hidden);
    for (int direction = 0; direction < directions_; ++direction) {
      const int64_t index = (layer * directions_) + direction;
      Sweep sweep(weights_[index], direction == 0 ? onwards : backwards, in, mask,
                  {out, direction * width, last, index * width});
      sweep.forward(tape);
      tape.record([sweep](Tape& back) { sweep.backward(back); });
    }
    in = {out};
  }
  if (!bridge_.empty()) {
    last.hidden = bridge_[0](last.hidden, Activation::relu);
    last.cells = bridge_[1](last.cells, Activation::relu);
  }
  return join_last_states(in.values, last);
}

}  // namespace lockstep
