#include "confusion_table.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

constexpr size_t most_classes_drawn = 30;
constexpr size_t most_mistakes_listed = 20;
constexpr size_t longest_label = 24;

struct Confusion {
  std::vector<std::string> labels;
  std::vector<std::vector<int64_t>> counts;

  double share_of_row(size_t truth, size_t guess) const {
    const double total = std::accumulate(counts[truth].begin(), counts[truth].end(), 0.0);
    return static_cast<double>(counts[truth][guess]) / std::max(total, 1.0);
  }
};

Confusion read_confusion(const fs::path& file) {
  const Json object = read_json_object(file);
  Confusion confusion;
  object.at("labels").get_to(confusion.labels);
  object.at("counts").get_to(confusion.counts);
  const size_t classes = confusion.labels.size();
  if (confusion.counts.size() != classes ||
      std::ranges::any_of(confusion.counts,
                          [&](const auto& row) { return row.size() != classes; })) {
    throw InputError("it needs a row and a column for each label");
  }
  return confusion;
}

Html cell_of(const Confusion& confusion, size_t truth, size_t guess) {
  const int64_t count = confusion.counts[truth][guess];
  if (count == 0) return html("<td></td>");
  const double share = confusion.share_of_row(truth, guess);
  // Never opaque, so that the page's ink can be read on it in both themes.
  return html(
      R"html(<td style="background:rgb({} / {:.2f})" title="{} taken for {}: {:.1f}%">{}</td>)html",
      truth == guess ? "59 130 246" : "239 68 68", 0.12 + (0.5 * share), confusion.labels[truth],
      confusion.labels[guess], 100 * share, count);
}

// Empty for a class that was never predicted.
std::string precision_of(const Confusion& confusion, size_t guess) {
  double total = 0;
  for (const auto& row : confusion.counts) total += static_cast<double>(row[guess]);
  if (total == 0) return "";
  return fmt::format("{:.0f}%", 100 * static_cast<double>(confusion.counts[guess][guess]) / total);
}

Html matrix_of(const Confusion& confusion) {
  const std::vector<std::string>& labels = confusion.labels;
  Html heads;
  Html rows;
  Html precisions;
  for (size_t truth = 0; truth < labels.size(); ++truth) {
    const Html head = html(R"(<th title="{}"><span>{}</span></th>)", labels[truth],
                           shortened(labels[truth], longest_label));
    heads += head;
    precisions += html("<th>{}</th>", precision_of(confusion, truth));
    Html cells;
    for (size_t guess = 0; guess < labels.size(); ++guess)
      cells += cell_of(confusion, truth, guess);
    const auto& row = confusion.counts[truth];
    const bool is_absent = std::ranges::count(row, 0) == std::ssize(row);
    rows +=
        html("<tr>{}{}<th>{}</th></tr>\n", head, cells,
             is_absent ? "" : fmt::format("{:.0f}%", 100 * confusion.share_of_row(truth, truth)));
  }
  const bool is_upright =
      std::ranges::any_of(labels, [](const auto& label) { return label.size() > 3; });
  return html(
      R"(<p>Rows are the true classes, and columns the predicted ones.</p><table class="matrix">)"
      R"(<thead><tr class="{}"><th></th>{}<th>recall</th></tr></thead>{})"
      "<tfoot><tr><th>precision</th>{}</tr></tfoot></table>",
      is_upright ? "upright" : "", heads, rows, precisions);
}

Html mistakes_of(const Confusion& confusion) {
  struct Mistake {
    int64_t count;
    size_t truth;
    size_t guess;
  };
  const size_t classes = confusion.labels.size();
  std::vector<Mistake> mistakes;
  for (size_t truth = 0; truth < classes; ++truth) {
    for (size_t guess = 0; guess < classes; ++guess) {
      const int64_t count = confusion.counts[truth][guess];
      if (truth != guess && count > 0) mistakes.push_back({count, truth, guess});
    }
  }
  std::ranges::stable_sort(mistakes, std::greater(), &Mistake::count);
  mistakes.resize(std::min(mistakes.size(), most_mistakes_listed));
  NamedTexts rows;
  for (const auto& [count, truth, guess] : mistakes) {
    rows.emplace_back(
        fmt::format("{} taken for {}", confusion.labels[truth], confusion.labels[guess]),
        fmt::format("{} ({:.0f}% of its class)", count,
                    100 * confusion.share_of_row(truth, guess)));
  }
  return html("<p>{} classes are too many to draw. {}</p>{}",
              format_count(std::ssize(confusion.labels)),
              rows.empty() ? "There are no mistakes." : "These are the commonest mistakes.",
              table_of(rows));
}

}  // namespace

Html confusion_table(const fs::path& file) {
  try {
    const Confusion confusion = read_confusion(file);
    return html(R"(<div class="card snug">{}</div>)", confusion.labels.size() <= most_classes_drawn
                                                          ? matrix_of(confusion)
                                                          : mistakes_of(confusion));
  } catch (const std::exception& error) {
    return html(R"(<p class="failure">{} cannot be drawn: {}</p>)", file.filename().string(),
                error.what());
  }
}

}  // namespace lockstep
