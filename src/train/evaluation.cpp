#include "lockstep/train/evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "lockstep/parallel/dealing.hpp"
#include "lockstep/report/results.hpp"
#include "lockstep/tasks/text_pairs.hpp"
#include "lockstep/train/batch_feed.hpp"
#include "lockstep/train/stopping.hpp"
#include "lockstep/train/text_evaluation.hpp"

namespace lockstep {
namespace {

// What a rank sends of each example, followed by `values` floats.
struct RecordHead {
  int64_t id;
  int64_t values;
  double loss;
  double correct;
};

void append_records(const Batch& batch, const BatchOutputs& outputs, std::string& records) {
  // A classifier has a row for each sequence, and other heads have one for each token.
  const bool by_sequence = std::ssize(outputs.values) == batch.sequences() * outputs.width;
  const auto first_row = [&](int64_t i) { return by_sequence ? i : batch.offsets[i]; };
  for (int64_t i = 0; i < batch.sequences(); ++i) {
    const RecordHead head{batch.example_ids[i], (first_row(i + 1) - first_row(i)) * outputs.width,
                          outputs.losses.empty() ? 0 : outputs.losses[i],
                          outputs.correct.empty() ? 0 : outputs.correct[i]};
    const float* const values = outputs.values.data() + (first_row(i) * outputs.width);
    records.append(reinterpret_cast<const char*>(&head), sizeof head);
    records.append(reinterpret_cast<const char*>(values), head.values * sizeof(float));
  }
}

// run_qa.py writes test_f1 to predict_results.json and run_translation.py writes predict_bleu.
// Scripts that read the file expect these.
std::string metric_prefix(const Dataset& data, const std::string& prefix) {
  return prefix == "predict" && data.text_pairs() == nullptr ? "test" : prefix;
}

Metrics score(const Dataset& data, const std::vector<std::string>& records_by_rank,
              const TrainOptions& options, const std::string& prefix) {
  Outputs outputs(data.size());
  std::vector<double> losses(data.size());
  double correct = 0;
  for (const std::string& records : records_by_rank) {
    for (size_t at = 0; at < records.size();) {
      RecordHead head{};
      std::memcpy(&head, &records[at], sizeof head);
      at += sizeof head;
      losses[head.id] = head.loss;
      correct += head.correct;
      outputs[head.id].resize(head.values);
      records.copy(reinterpret_cast<char*>(outputs[head.id].data()), head.values * sizeof(float),
                   at);
      at += head.values * sizeof(float);
    }
  }
  int64_t targets = 0;
  for (int64_t id = 0; id < data.size(); ++id) targets += data.targets(id);

  // Training would notice only at its next step, and there may be none.
  const double total = std::accumulate(losses.begin(), losses.end(), 0.0);
  const auto is_finite = [](const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
  };
  if (!std::isfinite(total) || !std::ranges::all_of(outputs, is_finite)) {
    throw RunError("{} is not finite: the model has diverged, or its weights are damaged{}",
                   std::isfinite(total) ? "an output" : metric_prefix(data, prefix) + "_loss",
                   options.parallel.dtype == DType::f16
                       ? ", or its activations are too large for f16 and need --bf16"
                       : "");
  }

  Metrics metrics = data.score(outputs, options.output.output_dir, prefix);
  if (targets > 0) {
    const double loss = total / static_cast<double>(targets);
    metrics.insert(metrics.begin(), {"loss", loss});
    for (const Metric& metric : data.metrics_of_loss(loss)) metrics.push_back(metric);
    const double accuracy = correct / static_cast<double>(targets);
    for (const Metric& metric : data.metrics_of_accuracy(accuracy)) metrics.push_back(metric);
  }
  return metrics;
}

// The records of this rank's share of the split.
std::string run_batches(const RunContext& context, Executor& executor, const Dataset& data,
                        const Deal& deal, const std::string& prefix) {
  const int64_t global_batch = deal.micro_batch_size * deal.ranks;
  const int64_t steps = ceil_div(data.size(), global_batch);
  const auto dealt = [&](int64_t step) {
    std::vector<int64_t> ids(std::min(global_batch, data.size() - (step * global_batch)));
    std::iota(ids.begin(), ids.end(), step * global_batch);
    return deal_examples(ids, [&](int64_t id) { return data.tokens(id); }, deal);
  };
  BatchFeed feed(executor.worker(), context.log, data, {steps - 1, dealt});
  std::string records;
  Progress progress(context.log, prefix, steps);
  for (int64_t step = 0; step < steps; ++step) {
    stop_if_asked(context);
    const Batch batch = std::move(feed.take(step).front());
    fault_point("evaluation");
    const BatchOutputs outputs = executor.infer(batch);
    if (executor.has_outputs()) append_records(batch, outputs, records);
    progress.update(step + 1);
  }
  return records;
}

// `generating` is null if no text is to be generated.
Metrics evaluate_split(const RunContext& context, const TrainOptions& options,
                       const Inputs* generating, Executor& executor, const Dataset& data,
                       const std::string& prefix) {
  context.phase.name = "evaluation";
  const Communicator& ranks = context.worker.ranks;
  const Communicator& replicas = executor.worker().replicas();
  const Deal deal{replicas.rank(), replicas.size(), options.batches.per_device_eval_batch_size};
  const Stopwatch clock;

  Metrics metrics;
  if (data.text_pairs() == nullptr || data.text_pairs()->references() > 0) {
    // Before version 3, OpenNMT smooths the labels only in training.
    if (options.opennmt && options.opennmt->version < 3) executor.set_label_smoothing(0);
    const std::vector<std::string> records =
        ranks.gather(run_batches(context, executor, data, deal, prefix));
    if (options.opennmt) executor.set_label_smoothing(static_cast<float>(options.label_smoothing));
    ranks.agree_on_root([&] {
      const Computing computing;
      metrics = score(data, records, options, prefix);
      return "";
    });
  }
  if (generating != nullptr) {
    const Metrics of_texts = evaluate_texts(context, options, *generating, executor, data, prefix);
    metrics.insert(metrics.end(), of_texts.begin(), of_texts.end());
  }
  return metrics_from_json(Json::parse(ranks.agree_on_root([&] {
    const std::string start = metric_prefix(data, prefix);
    for (Metric& metric : metrics) metric.name = start + "_" + metric.name;
    const int64_t steps = ceil_div(data.size(), deal.micro_batch_size * deal.ranks);
    for (const Metric& speed : speed_metrics(start, clock.seconds(), data.size(), steps)) {
      metrics.push_back(speed);
    }
    return metrics_to_json(metrics).dump();
  })));
}

}  // namespace

Metrics evaluate(const RunContext& context, const TrainOptions& options, const Inputs& inputs,
                 Executor& executor, const Dataset& data, const std::string& prefix) {
  return evaluate_split(context, options, inputs.search ? &inputs : nullptr, executor, data,
                        prefix);
}

Metrics evaluate(const RunContext& context, const TrainOptions& options, Executor& executor,
                 const Dataset& data, const std::string& prefix) {
  return evaluate_split(context, options, nullptr, executor, data, prefix);
}

Metrics speed_metrics(const std::string& prefix, double seconds, int64_t samples, int64_t steps) {
  return {{prefix + "_runtime", seconds},
          {prefix + "_samples_per_second", static_cast<double>(samples) / seconds},
          {prefix + "_steps_per_second", static_cast<double>(steps) / seconds}};
}

}  // namespace lockstep
