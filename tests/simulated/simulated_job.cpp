#include "simulated_job.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/images.hpp"

namespace lockstep::testing {
namespace {

constexpr int global_batch = 6;

double worse_of(double worst, double difference) {
  return std::isnan(difference) ? INFINITY : std::max(worst, difference);
}

double length_between(const std::vector<float>& from, const std::vector<float>& to) {
  double squares = 0;
  for (size_t i = 0; i < from.size(); ++i) squares += std::pow(to.at(i) - from[i], 2);
  return std::sqrt(squares);
}

}  // namespace

// The weights start large, so that attention is far from uniform and shows its mistakes.
std::vector<Family> families() {
  const auto model = [](const std::string& fixture, const std::string& overrides) {
    return fmt::format(
        "--config_name fixtures/{} --tokenizer_name inputs/tiny-roberta "
        "--config_overrides vocab_size=1000,initializer_range=0.2{} ",
        fixture, overrides);
  };
  const std::string questions = "--train_file qa.jsonl --validation_file qa.jsonl ";
  const std::string texts = "--train_file text.jsonl --validation_file text.jsonl ";
  const std::string pairs = texts + "--source_column prompt --target_column completion ";
  // Not ReLU, whose gradient jumps wherever 16 bits round its input to the other side of 0.
  // In bf16, two roundings of an input near 0 give ReLU different slopes, and the weights then part
  // by more than the bounds allow. GELU has no such jump.
  const auto t5 = [](const std::string& fixture) {
    return "--config_name fixtures/" + fixture +
           " --tokenizer_name inputs/tiny-roberta "
           "--config_overrides vocab_size=1000,dropout_rate=0.1,dense_act_fn=gelu_new ";
  };
  return {
      {"Roberta",
       model("roberta", ",hidden_dropout_prob=0.1,attention_probs_dropout_prob=0.1") + questions},
      {"Llama", model("llama-tied", ",head_dim=8") + texts},
      {"FlanT5", t5("t5-untied") + pairs + "--label_smoothing_factor 0.1 "},
      {"Bert", model("bert", "") + questions},
      {"DistilBert", model("distilbert", "") + questions},
      {"Mistral", model("mistral", "") + texts},
      {"Qwen2WithLora", model("qwen2", "") + texts + "--lora_r 2 --lora_dropout 0.1 "},
      {"Vit",
       "--config_name inputs/tiny-vit --train_dir images --validation_dir images "
       "--config_overrides initializer_range=0.2,hidden_dropout_prob=0.1,"
       "attention_probs_dropout_prob=0.1 "},
      {"T5", t5("t5-tied") + pairs},
      {"Translator",
       "-train_src source.txt -train_tgt target.txt -valid_src source.txt -valid_tgt target.txt "
       "-encoder_type brnn -global_attention mlp -rnn_size 10 -word_vec_size 7 -param_init 0.5 "
       "-optim adam "},
      {"Regression", model("roberta", ",classifier_dropout=0.1") +
                         "--train_file scored.csv --validation_file scored.csv "},
  };
}

// In 16 bits, the GPU's attention also rounds its weights and their gradients, and sums in another
// order then round to the neighbouring value. So gradients differ by a few units of rounding. Adam
// makes whole steps of that where a gradient is near 0, so only all the weights together are held.
Distance allowed_in(const std::string& precision) {
  if (precision == "f32") return {.curves = 1e-4, .weights = 1e-4, .moves = 1e-4};
  const double unit = precision == "bf16" ? 0x1p-8 : 0x1p-11;
  return {.curves = 4 * unit, .weights = INFINITY, .moves = 20 * unit};
}

SimulatedJob::SimulatedJob() {
  fs::create_directory_symlink(source_path("tests/models/fixtures"), at("fixtures"));
  std::string questions;
  std::string texts;
  std::string sources;
  std::string targets;
  std::string scored = "text,label\n";
  std::string context = "The tower is in Paris.";
  for (const std::string word : {"old", "tall", "iron", "brown", "open", "lit"}) {
    questions += qa_row(word, "Where is it?", context, "Paris", 16);
    texts += fmt::format(R"({{"prompt": "Is it {}?", "completion": " {}"}})", word, context) + "\n";
    sources += context + "\n";
    targets += context.substr(context.size() / 2) + "\n";
    scored += fmt::format("{},{}.5\n", context, word.size());
    context += " " + word;
  }
  write_file(at("qa.jsonl"), questions);
  write_file(at("text.jsonl"), texts);
  write_file(at("source.txt"), sources);
  write_file(at("target.txt"), targets);
  write_file(at("scored.csv"), scored);
  write_image_folder(at("images"), {"cat", "dog", "fox"}, 2);
}

std::string SimulatedJob::four_steps(const Family& family, const Layout& layout) {
  const int replicas = layout.ranks / layout.pipeline;
  const int batch = replicas == 1 ? 3 : replicas - 1;
  std::string line = fmt::format(
      "train --do_train --threads 1 --output_dir out --max_steps 4 --learning_rate 1e-3 "
      "--lr_scheduler_type constant --logging_steps 1 --eval_strategy steps --eval_steps 2 "
      "--save_steps 2 --per_device_train_batch_size {} --gradient_accumulation_steps {} "
      "--zero_stage {} {}{}{}",
      batch, global_batch / batch / replicas, layout.stage, steady_adam, first_is_best,
      family.flags);
  if (layout.precision != "f32") line += " --" + layout.precision;
  if (layout.offload) line += " --offload_optimizer";
  if (layout.offload && layout.stage == 3) line += " --offload_param";
  if (layout.recompute) line += " --gradient_checkpointing";
  if (layout.pipeline > 1) line += fmt::format(" --pipeline_parallel_size {}", layout.pipeline);
  return line + " ";
}

Launch SimulatedJob::on_gpus(int ranks, std::vector<std::string> environment) {
  environment.insert(environment.begin(), "CUDA_VISIBLE_DEVICES=0,1,2,3");
  return {.ranks = ranks == 1 ? 0 : ranks,
          .environment = std::move(environment),
          .binary = "lockstep_simulated"};
}

void SimulatedJob::train_on_cpu(const Family& family, const std::string& precision) const {
  succeed(four_steps(family, {.precision = precision}) + "--use_cpu --output_dir cpu");
}

Distance SimulatedJob::distance() const {
  Distance distance;
  for (const char* metric : {"loss", "grad_norm", "eval_loss"}) {
    const Numbers got = logged("out", metric);
    const Numbers wanted = logged("cpu", metric);
    if (wanted.empty() || got.size() != wanted.size()) return {INFINITY, INFINITY, INFINITY};
    for (size_t i = 0; i < got.size(); ++i) {
      distance.curves = worse_of(distance.curves, std::abs((got[i] / wanted[i]) - 1));
    }
  }
  const std::vector<float> got = weights("out/checkpoint-4/model.h5");
  const std::vector<float> wanted = weights("cpu/checkpoint-4/model.h5");
  distance.weights = worse_of(0, largest_difference(got, wanted));
  distance.moves = worse_of(0, length_between(wanted, got) /
                                   length_between(weights("cpu/checkpoint-2/model.h5"), wanted));
  return distance;
}

}  // namespace lockstep::testing
