#include "lockstep/train/batch_feed.hpp"

#include <array>
#include <utility>

#include "lockstep/tasks/images.hpp"

namespace lockstep {

BatchFeed::BatchFeed(const Worker& worker, Log& log, const Dataset& data, Steps steps)
    : ranks_(worker.ranks),
      log_(log),
      data_(data),
      steps_(std::move(steps)),
      needs_pixels_(worker.pipeline == nullptr || worker.pipeline->stage().index == 0) {}

std::vector<Batch> BatchFeed::batches_of(int64_t step) const {
  std::vector<Batch> batches;
  for (const auto& ids : steps_.dealt(step)) batches.push_back(data_.batch(ids));
  return batches;
}

void BatchFeed::start_decoding(int64_t step) {
  step_ahead_ = step;
  const ImageExamples* const images = needs_pixels_ ? data_.images() : nullptr;
  ahead_ = std::async(std::launch::async, [images, key = steps_.augmentation.child(step),
                                           decoded = Decoded{batches_of(step)}]() mutable {
    if (images != nullptr) decoded.remarks = images->add_pixels(decoded.batches, key);
    return std::move(decoded);
  });
}

std::vector<Batch> BatchFeed::take(int64_t step) {
  if (data_.images() == nullptr) return batches_of(step);
  if (step != step_ahead_) start_decoding(step);
  Decoded decoded;
  try {
    ranks_.agree([&] { decoded = ahead_.get(); });
  } catch (const AgreedError& error) {
    throw UnusableImage(error);
  }
  if (step < steps_.last) start_decoding(step + 1);
  show_new(decoded.remarks);
  return std::move(decoded.batches);
}

// Only the root speaks, and any rank may have met the image.
void BatchFeed::show_new(const std::vector<std::string>& remarks) const {
  constexpr size_t most_remarks = 20;
  std::set<std::string>& shown = data_.images()->shown_remarks;
  if (shown.size() > most_remarks) return;
  std::string mine;
  for (const std::string& remark : remarks) {
    if (!shown.contains(remark)) mine += remark + '\0';
  }
  std::array bytes{static_cast<double>(mine.size())};
  ranks_.sum(bytes);
  if (bytes[0] == 0) return;
  for (const std::string& text : ranks_.all_gather(mine)) {
    for (size_t at = 0; at < text.size() && shown.size() <= most_remarks;
         at = text.find('\0', at) + 1) {
      const auto [remark, is_new] = shown.emplace(&text[at]);
      if (!is_new) continue;
      log_.warn("{}",
                shown.size() > most_remarks ? "no further damaged images are named" : *remark);
    }
  }
}

}  // namespace lockstep
