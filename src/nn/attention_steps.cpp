#include "attention_steps.hpp"

#include "lstm_layer.hpp"
#include "row_copies.hpp"
#include "weight_columns.hpp"

namespace lockstep {
namespace {

WeightColumns context_map(const Tape& tape, const AttentionWeights& weights) {
  return {tape, weights.output, {0, weights.output.value().rows}};
}

WeightColumns state_map(const Tape& tape, const AttentionWeights& weights) {
  const int64_t width = weights.output.value().rows;
  return {tape, weights.output, {width, 2 * width}};
}

void add_plain_bias(const Tape& tape, const std::optional<Parameter>& bias, const Tensor& values) {
  if (!bias) return;
  launch_typed(tape, values.dtype, [&]<class T>(T) {
    return BiasActivation<T>{values.rows,           width_of(values), values.as<T>(),
                             bias->value().as<T>(), Activation::none, nullptr};
  });
}

// Room for the widest step, whichever this is, so that a dry run finds the most.
Tensor take_for_step(const Tape& tape, DType dtype, Range rows, int64_t cols) {
  return tape.take(dtype, tape.pass().sequences().count(), cols).shaped(rows.size(), cols);
}

template <class T>
SourceQueries<T> queries_of(const Pass& pass, const AttentionSteps& steps, Range rows) {
  const std::optional<Parameter>& scorer = steps.weights->scorer;
  const int cols = width_of(steps.queries);
  SourceQueries<T> source{.cols = cols,
                          .queries = rows_of(steps.queries, rows).as<T>(),
                          .sequences = steps.sequences,
                          .bounds = pass.sequences().device_offsets,
                          .spacing = 1,
                          .memory = steps.memory.as<T>(),
                          .keys = scorer ? steps.keys.as<T>() : nullptr,
                          .scorer = scorer ? scorer->value().as<T>() : nullptr,
                          .stride = cols};
  if (const KeyValueCache* const cache = pass.settings().cache; cache != nullptr) {
    source.bounds = pass.cached().sources.device_offsets + 1;
    source.spacing = 2;
    source.memory = cache->source_layer(0, steps.memory.dtype).as<T>();
    source.keys = scorer ? source.memory + cols : nullptr;
    source.stride = 2 * cols;
  }
  return source;
}

}  // namespace

AttentionWeights::AttentionWeights(ParameterGroup& group, const std::string& name,
                                   AttentionScore score, int64_t width)
    : output(group.add({{name + ".linear_out.weight", {width, 2 * width}}})) {
  const auto matrix = [&](const char* layer, int64_t rows) {
    return group.add({{name + layer + ".weight", {rows, width}}});
  };
  const auto bias = [&](const char* layer) {
    return group.add({{name + layer + ".bias", {width}, {}, false}});
  };
  if (score == AttentionScore::general) query = matrix(".linear_in", width);
  if (score != AttentionScore::mlp) return;
  output_bias = bias(".linear_out");
  query = matrix(".linear_query", width);
  query_bias = bias(".linear_query");
  key = matrix(".linear_context", width);
  scorer = matrix(".v", 1);
}

void AttentionSteps::begin(const Tape& tape) const {
  if (weights->key) WeightColumns(tape, *weights->key).apply(memory, keys);
  const KeyValueCache* const cache = tape.pass().settings().cache;
  if (cache == nullptr) return;
  const Tensor kept = cache->source_layer(0, memory.dtype);
  const int32_t* const places = tape.pass().cached().source_rows;
  copy_rows(tape, {memory.rows, memory.cols, {memory}, {kept, places}});
  copy_rows(tape, {keys.rows, keys.cols, {keys}, {kept, places, memory.cols}});
}

void AttentionSteps::step(const Tape& tape, Range rows) const {
  const Temporaries temporaries(tape);
  const Tensor state = rows_of(hidden, rows);
  const Tensor context = rows_of(contexts, rows);
  if (weights->query) {
    WeightColumns(tape, *weights->query).apply(state, rows_of(queries, rows));
    add_plain_bias(tape, weights->query_bias, rows_of(queries, rows));
  }
  const Tensor sums = take_for_step(tape, DType::f32, rows, hidden.cols);
  const KeyValueCache* const cache = tape.pass().settings().cache;
  launch_typed(tape, hidden.dtype, [&]<class T>(T) {
    return AttendToSource<T>{
        .rows = rows.size(),
        .source = queries_of<T>(tape.pass(), *this, rows),
        .sums = sums.as<float>(),
        .contexts = context.as<T>(),
        .log_totals = rows_of(log_totals, rows).as<float>(),
        .attended = cache != nullptr ? cache->attended().as<int32_t>() : nullptr};
  });
  const Tensor out = rows_of(mixed, rows);
  context_map(tape, *weights).apply(context, out);
  state_map(tape, *weights).apply(state, out, true);
  add_plain_bias(tape, weights->output_bias, out);
}

AttentionSteps::Gradients AttentionSteps::begin_backward(const Tape& tape, Gradients given) const {
  const int64_t ranks = weights->scorer ? tape.pass().sequences().count() : 0;
  given.queries =
      weights->query ? take_zeros(tape, queries.dtype, queries.rows, queries.cols) : given.hidden;
  given.keys = take_zeros(tape, keys.dtype, keys.rows, keys.cols);
  given.scorer = take_zeros(tape, DType::f32, ranks, hidden.cols);
  return given;
}

void AttentionSteps::step_back(const Tape& tape, Range rows, const Gradients& d) const {
  const Temporaries temporaries(tape);
  const Tensor d_state = rows_of(d.hidden, rows);
  const Tensor d_context = take_for_step(tape, hidden.dtype, rows, hidden.cols);
  const Tensor sums = take_for_step(tape, DType::f32, rows, hidden.cols);
  context_map(tape, *weights).pull_back(rows_of(d.mixed, rows), d_context);
  state_map(tape, *weights).pull_back(rows_of(d.mixed, rows), d_state, true);
  launch_typed(tape, hidden.dtype, [&]<class T>(T) {
    return AttendToSourceBackward<T>{.rows = rows.size(),
                                     .source = queries_of<T>(tape.pass(), *this, rows),
                                     .contexts = rows_of(contexts, rows).as<T>(),
                                     .log_totals = rows_of(log_totals, rows).as<float>(),
                                     .d_contexts = d_context.as<T>(),
                                     .sums = sums.as<float>(),
                                     .d_queries = rows_of(d.queries, rows).as<T>(),
                                     .d_memory = d.memory.as<T>(),
                                     .d_keys = d.keys.as<T>(),
                                     .d_scorer = d.scorer.as<float>()};
  });
  if (weights->query) {
    WeightColumns(tape, *weights->query).pull_back(rows_of(d.queries, rows), d_state, true);
  }
}

void AttentionSteps::finish_backward(const Tape& tape, const Gradients& d) const {
  context_map(tape, *weights).add_gradient(contexts, d.mixed);
  state_map(tape, *weights).add_gradient(hidden, d.mixed);
  if (weights->query) WeightColumns(tape, *weights->query).add_gradient(hidden, d.queries);
  if (!weights->scorer) return;
  add_bias_gradient(tape, *weights->output_bias, d.mixed);
  add_bias_gradient(tape, *weights->query_bias, d.queries);
  const WeightColumns key_map(tape, *weights->key);
  key_map.add_gradient(memory, d.keys);
  key_map.pull_back(d.keys, d.memory, true);
  if (!weights->scorer->trainable()) return;
  tape.launcher().launch({AddPartials{d.scorer.cols, d.scorer.rows, d.scorer.as<float>(),
                                      weights->scorer->gradient().as<float>()}});
}

}  // namespace lockstep
