#include <fmt/core.h>

#include "attention_steps.hpp"
#include "lstm_layer.hpp"
#include "row_copies.hpp"
#include "weight_columns.hpp"

namespace lockstep {
namespace {

// One of several matrices of `rows` rows that lie one below the other.
Tensor block_of(const Tensor& stacked, int64_t index, int64_t rows) {
  return rows_of(stacked, Range{0, rows}.shifted(index * rows));
}

std::vector<LstmWeights> decoder_layers(ParameterGroup& group, const std::string& name,
                                        const RecurrentSettings& settings, bool input_feed) {
  std::vector<LstmWeights> layers;
  layers.reserve(settings.layers);
  const int64_t first_inputs = settings.inputs + (input_feed ? settings.hidden : 0);
  for (int64_t layer = 0; layer < settings.layers; ++layer) {
    // OpenNMT has a stack of cells where it feeds, and otherwise one torch.nn.LSTM.
    layers.emplace_back(group,
                        input_feed ? fmt::format("{}.rnn.layers.{}.", name, layer) : name + ".rnn.",
                        input_feed ? "" : fmt::format("_l{}", layer),
                        layer == 0 ? first_inputs : settings.hidden, settings.hidden);
  }
  return layers;
}

// A pass's sequences in a cache. A row is a sequence's state, and then its last output.
class CachedStates {
 public:
  // A sequence that brings its source starts from its row of `of_encoder`.
  CachedStates(const Tape& tape, const Tensor& of_encoder)
      : kept_(tape.pass().settings().cache->states(of_encoder.dtype)),
        slots_(tape.pass().upload(tape.pass().settings().cache->selected())),
        rows_(tape.take(kept_.dtype, of_encoder.rows, kept_.cols)) {
    copy_rows(tape, {rows_.rows, rows_.cols, {kept_, slots_}, {rows_}});
    const std::span<int32_t> fresh = tape.pass().id_scratch(Side::target).first(rows_.rows);
    int64_t count = 0;
    for (int32_t sequence = 0; sequence < rows_.rows; ++sequence) {
      if (tape.pass().sequences().length(sequence) > 0) fresh[count++] = sequence;
    }
    const int32_t* const places = tape.pass().upload(fresh);
    copy_rows(tape, {count, of_encoder.cols, {of_encoder, places}, {rows_, places}});
  }

  const Tensor& rows() const { return rows_; }
  void store(const Tape& tape) const {
    copy_rows(tape, {rows_.rows, rows_.cols, {rows_}, {kept_, slots_}});
  }

 private:
  Tensor kept_;
  const int32_t* slots_;
  Tensor rows_;
};

}  // namespace

// One pass through the decoder. The tape keeps a copy, so it holds only a few views.
class LstmDecoder::Run {
 public:
  Run(const LstmDecoder& decoder, Var encoded, WordVectors words)
      : decoder_(&decoder),
        order_(encoded.tape->pass(), Side::target),
        encoded_(encoded),
        words_(words) {
    Tape& tape = *encoded.tape;
    const DType dtype = encoded.value.dtype;
    word_mask_ = tape.next_dropout(decoder.settings_.word_dropout, Side::target);
    mask_ = tape.next_dropout(decoder.settings_.dropout, Side::target);
    out_ = tape.new_var(words.values, width());
    inputs_ = gather_inputs(tape, order_, words.values.value, word_mask_);
    gates_ = tape.take(dtype, depth() * order_.rows(), 4 * width());
    // Each layer's hidden values and cells; the outputs; the upper layers' inputs; the attention's.
    planes_ = tape.take(dtype, ((3 * depth()) + 3) * order_.states(), width());
    keys_ = tape.take(dtype, decoder.attention_.key ? source_tokens() : 0, width());
    log_totals_ = tape.take(DType::f32, order_.rows(), 1);
  }

  Var forward(const Tape& tape) const {
    const Temporaries temporaries(tape);
    std::optional<CachedStates> cached;
    if (tape.pass().settings().cache != nullptr) cached.emplace(tape, states_in(encoded_.value));
    const Tensor states = cached ? cached->rows() : states_in(encoded_.value);
    const int64_t parts = states.cols / width();
    const int64_t running = order_.running();
    tape.launcher().stream().zero(rows_of(outputs(), {0, order_.starts()}));
    for (int64_t part = 0; part < parts; ++part) {
      copy_rows(tape, {running, width(), part_of(states, part), {plane(part)}});
    }

    attention().begin(tape);
    layer(0).project(tape, order_.all_rows());
    order_.each_step([&](const TimeStep& step) { step_forward(tape, step); });
    copy_rows(tape,
              {order_.rows(), width(), {of_tokens(outputs())}, {out_.value, order_.tokens()}});

    if (!cached) return out_;
    for (int64_t part = 0; part < parts; ++part) {
      copy_rows(tape, {running, width(), {plane(part), order_.last()}, part_of(states, part)});
    }
    cached->store(tape);
    return out_;
  }

  void backward(Tape& tape) const {
    const Tensor d_encoded = tape.first_gradient_target(encoded_);
    const Tape::Target d_words =
        words_.trained ? tape.gradient_target(words_.values) : Tape::Target{};
    const Temporaries temporaries(tape);
    tape.launcher().stream().zero(d_encoded);
    Gradients d{.hidden = take_zeros(tape, planes_.dtype, depth() * order_.states(), width()),
                .cells = take_zeros(tape, planes_.dtype, depth() * order_.starts(), width()),
                .outputs = take_zeros(tape, planes_.dtype, order_.states(), width()),
                .inputs = tape.take(planes_.dtype, order_.starts(), width())};
    d.attention = attention().begin_backward(tape, {.memory = memory_in(d_encoded),
                                                    .hidden = of_tokens(d_hidden(d, depth() - 1)),
                                                    .mixed = of_tokens(d.outputs)});
    copy_rows(
        tape,
        {order_.rows(), width(), {tape.gradient_of(out_), order_.tokens()}, {d.attention.mixed}});

    order_.each_step_from_last([&](const TimeStep& step) { step_back(tape, step, d); });

    attention().finish_backward(tape, d.attention);
    const Tensor d_states = states_in(d_encoded);
    const int64_t running = order_.running();
    for (int64_t index = 0; index < depth(); ++index) {
      layer(index).add_weight_gradients(tape, order_);
      copy_rows(tape, {running, width(), {d_hidden(d, index)}, part_of(d_states, index)});
      copy_rows(tape, {running, width(), {d_cells(d, index)}, part_of(d_states, depth() + index)});
    }
    if (decoder_->input_feed_) {
      feed_map(tape).add_gradient(gather_previous(tape, order_, outputs()), layer(0).gates);
    }
    if (words_.trained) scatter_input_gradient(tape, order_, layer(0), word_mask_, d_words);
  }

 private:
  struct Gradients {
    Tensor hidden;   // [layers, states]
    Tensor cells;    // [layers, ranks]
    Tensor outputs;  // [states]. A step turns its rows into the gradient of what attention mixed.
    Tensor inputs;   // [ranks]: of an upper layer, in one step.
    AttentionSteps::Gradients attention;
  };

  void step_forward(const Tape& tape, const TimeStep& step) const {
    if (decoder_->input_feed_) {
      feed_map(tape).apply(rows_of(outputs(), step.before), rows_of(layer(0).gates, step.rows),
                           true);
    }
    layer(0).step(tape, step);
    for (int64_t index = 1; index < depth(); ++index) {
      const LstmLayer upper = layer(index);
      apply_dropout(tape, mask_above(index - 1, step), rows_of(layer(index - 1).hidden, step.after),
                    rows_of(upper.inputs, step.rows));
      upper.project(tape, step.rows);
      upper.step(tape, step);
    }
    const AttentionSteps attending = attention();
    attending.step(tape, step.rows);
    launch_typed(tape, planes_.dtype, [&]<class T>(T) {
      return ActivationForward<T>{step.rows.size(),
                                  width_of(planes_),
                                  output_activation(),
                                  mask_above(depth() - 1, step),
                                  rows_of(attending.mixed, step.rows).as<T>(),
                                  rows_of(outputs(), step.after).as<T>()};
    });
  }

  void step_back(const Tape& tape, const TimeStep& step, const Gradients& d) const {
    const AttentionSteps attending = attention();
    launch_typed(tape, planes_.dtype, [&]<class T>(T) {
      T* const d_output = rows_of(d.outputs, step.after).as<T>();
      return ActivationBackward<T>{step.rows.size(),
                                   width_of(planes_),
                                   output_activation(),
                                   mask_above(depth() - 1, step),
                                   rows_of(attending.mixed, step.rows).as<T>(),
                                   d_output,
                                   d_output};
    });
    attending.step_back(tape, step.rows, d.attention);
    for (int64_t index = depth() - 1; index > 0; --index) {
      const Tensor d_inputs = rows_of(d.inputs, {0, step.rows.size()});
      layer(index).step_back(tape, step, d_hidden(d, index), d_cells(d, index));
      layer(index).input_gradient(tape, step.rows, d_inputs);
      add_dropout(tape, mask_above(index - 1, step), d_inputs,
                  rows_of(d_hidden(d, index - 1), step.after));
    }
    layer(0).step_back(tape, step, d_hidden(d, 0), d_cells(d, 0));
    if (decoder_->input_feed_) {
      feed_map(tape).pull_back(rows_of(layer(0).gates, step.rows), rows_of(d.outputs, step.before),
                               true);
    }
  }

  int64_t depth() const { return decoder_->settings_.layers; }
  int64_t width() const { return decoder_->settings_.hidden; }
  int64_t source_tokens() const { return encoded_.value.rows - (order_.starts() * 2 * depth()); }
  Tensor memory_in(const Tensor& encoded) const { return rows_of(encoded, {0, source_tokens()}); }
  Tensor states_in(const Tensor& encoded) const {
    return rows_of(encoded, {source_tokens(), encoded.rows})
        .shaped(order_.starts(), decoder_->settings_.state());
  }
  // The parts of a sequence's state are in the order of the first planes.
  PlacedRows part_of(const Tensor& states, int64_t part) const {
    return {states, order_.sequences(), part * width()};
  }

  Tensor plane(int64_t index) const { return block_of(planes_, index, order_.states()); }
  Tensor of_tokens(const Tensor& states) const { return rows_of(states, order_.all_after()); }
  Tensor outputs() const { return plane(2 * depth()); }
  LstmLayer layer(int64_t index) const {
    return {.weights = &decoder_->layers_[index],
            .inputs = index == 0 ? inputs_ : of_tokens(plane((2 * depth()) + index)),
            .gates = block_of(gates_, index, order_.rows()),
            .hidden = plane(index),
            .cells = plane(depth() + index)};
  }
  AttentionSteps attention() const {
    const Tensor top = of_tokens(plane(depth() - 1));
    return {.weights = &decoder_->attention_,
            .sequences = order_.sequences(),
            .memory = memory_in(encoded_.value),
            .keys = keys_,
            .hidden = top,
            .queries = decoder_->attention_.query ? of_tokens(plane(3 * depth())) : top,
            .contexts = of_tokens(plane((3 * depth()) + 1)),
            .log_totals = log_totals_,
            .mixed = of_tokens(plane((3 * depth()) + 2))};
  }
  Tensor d_hidden(const Gradients& d, int64_t index) const {
    return block_of(d.hidden, index, order_.states());
  }
  Tensor d_cells(const Gradients& d, int64_t index) const {
    return block_of(d.cells, index, order_.starts());
  }

  WeightColumns feed_map(const Tape& tape) const {
    return {tape, decoder_->layers_.front().input, Range{0, width()}.shifted(inputs_.cols)};
  }
  Activation output_activation() const {
    return decoder_->attention_.scorer ? Activation::none : Activation::tanh;
  }
  // Above the top layer is the output.
  Dropout mask_above(int64_t index, const TimeStep& step) const {
    Dropout mask = order_.dropout(mask_, step.rows.begin);
    mask.key = mask.key.child(index);
    return mask;
  }

  const LstmDecoder* decoder_;
  TimeOrder order_;
  Var encoded_;
  WordVectors words_;
  Var out_;
  Dropout word_mask_;
  Dropout mask_;
  Tensor inputs_;
  Tensor gates_;   // [layers, tokens, 4 * width]
  Tensor planes_;  // [planes, states, width]
  Tensor keys_;
  Tensor log_totals_;
};

LstmDecoder::LstmDecoder(ParameterGroup& group, const std::string& name,
                         const RecurrentSettings& settings, AttentionScore score, bool input_feed)
    : settings_(settings),
      input_feed_(input_feed),
      layers_(decoder_layers(group, name, settings, input_feed)),
      attention_(group, name + ".attn", score, settings.hidden) {}

Var LstmDecoder::operator()(Var encoded, WordVectors words) const {
  const Run run(*this, encoded, words);
  encoded.tape->record([run](Tape& back) { run.backward(back); });
  return run.forward(*encoded.tape);
}

CacheShape LstmDecoder::cache_shape(const RecurrentSettings& settings) {
  return {.layers = 1,
          .width = settings.hidden,
          .has_source = true,
          .state = settings.state() + settings.hidden};
}

}  // namespace lockstep
