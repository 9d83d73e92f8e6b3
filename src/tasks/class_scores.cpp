#include "lockstep/tasks/class_scores.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lockstep/base/json.hpp"
#include "lockstep/data/safetensors.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

// For each true class, how often each class was predicted. Most pairs of many classes never occur.
using Confusion = std::vector<std::map<int64_t, int64_t>>;

double probability_of_top(const std::vector<float>& logits) {
  const double top = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - top);
  return 1 / total;
}

Metrics metrics_of(const Confusion& confusion) {
  std::vector<double> right(confusion.size());
  std::vector<double> mentions(confusion.size());  // As a label, plus as a prediction.
  for (int64_t label = 0; label < std::ssize(confusion); ++label) {
    for (const auto& [predicted, count] : confusion[label]) {
      mentions[label] += static_cast<double>(count);
      mentions[predicted] += static_cast<double>(count);
      if (predicted == label) right[label] = static_cast<double>(count);
    }
  }
  double all_right = 0;
  double examples = 0;
  double f1_sum = 0;
  double classes = 0;
  for (size_t id = 0; id < confusion.size(); ++id) {
    if (mentions[id] == 0) continue;
    all_right += right[id];
    examples += mentions[id] / 2;
    f1_sum += 2 * right[id] / mentions[id];
    ++classes;
  }
  return {{"accuracy", all_right / examples}, {"f1", f1_sum / classes}};
}

std::string logits_file(const Outputs& logits, int64_t classes) {
  const TensorInfo tensor{"logits", {std::ssize(logits), classes}, DType::f32};
  std::string bytes = safetensors_header({&tensor, 1});
  for (const std::vector<float>& row : logits) {
    bytes.append(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(float));
  }
  return bytes;
}

// A row to a line, so that the file can be read as a table.
std::string confusion_text(std::span<const std::string> classes, const Confusion& confusion) {
  std::string text = fmt::format("{{\n  \"labels\": {},\n  \"counts\": [",
                                 Json(std::vector(classes.begin(), classes.end())).dump());
  for (size_t label = 0; label < confusion.size(); ++label) {
    std::vector<int64_t> row(classes.size());
    for (const auto& [predicted, count] : confusion[label]) row[predicted] = count;
    text += fmt::format("{}\n    [{}]", label == 0 ? "" : ",", fmt::join(row, ", "));
  }
  return text + "\n  ]\n}\n";
}

}  // namespace

std::vector<std::string> class_metric_names() { return {"accuracy", "f1"}; }

Metrics score_classes(std::span<const std::string> classes, std::span<const ClassExample> examples,
                      const Outputs& logits, const fs::path& folder, const std::string& prefix) {
  Confusion confusion(classes.size());
  std::string predictions = "[";
  for (size_t id = 0; id < examples.size(); ++id) {
    const auto& [name, label] = examples[id];
    const int64_t predicted = std::ranges::max_element(logits[id]) - logits[id].begin();
    Json entry{{"name", mended_utf8(name)},
               {"prediction", classes[predicted]},
               {"probability", probability_of_top(logits[id])}};
    if (label != no_label) {
      entry["label"] = classes[label];
      ++confusion[label][predicted];
    }
    predictions += (id == 0 ? "\n  " : ",\n  ") + entry.dump();
  }
  make_folders(folder);
  write_file(folder / (prefix + "_predictions.json"), predictions + "\n]\n");
  write_file(folder / (prefix + "_predictions.safetensors"),
             logits_file(logits, std::ssize(classes)));
  if (examples.empty() || examples.front().label == no_label) return {};
  write_file(folder / (prefix + "_confusion_matrix.json"), confusion_text(classes, confusion));
  return metrics_of(confusion);
}

}  // namespace lockstep
