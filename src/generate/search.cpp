#include "lockstep/generate/search.hpp"

#include <optional>
#include <stdexcept>

#include "beams.hpp"

namespace lockstep {
namespace {

// The slots that one prompt at a time works in.
struct Lane {
  std::optional<Beams> beams;
  size_t prompt = 0;
};

}  // namespace

std::vector<Generated> search(Decoder& decoder, std::span<const Prompt> prompts,
                              const SearchSettings& settings) {
  const auto width = static_cast<int>(settings.options.num_beams);
  std::vector<float> scratch;
  std::vector<Lane> lanes(decoder.slots() / width);
  if (lanes.empty() && !prompts.empty()) throw std::logic_error("a search needs a slot a beam");

  std::vector<Generated> results(prompts.size());
  size_t next = 0;
  int64_t done = 0;
  const auto finish = [&](Lane& lane) {
    results[lane.prompt] = lane.beams->result();
    lane.beams.reset();
    if (settings.on_progress) settings.on_progress(++done);
  };

  std::vector<Continuation> continuations;
  while (true) {
    continuations.clear();
    for (int index = 0; index < std::ssize(lanes); ++index) {
      Lane& lane = lanes[index];
      while (!lane.beams && next < prompts.size()) {
        lane.prompt = next++;
        lane.beams.emplace(decoder, index * width, prompts[lane.prompt], settings, scratch);
        if (lane.beams->running() == 0) finish(lane);
      }
      if (lane.beams) lane.beams->list_unseen_tokens(continuations);
    }
    // A step may gather weights, so a rank with nothing to do still takes part.
    if (!decoder.on_any_rank(!continuations.empty())) return results;
    if (settings.before_step) settings.before_step();

    std::span<const float> logits = decoder.step(continuations);
    std::span<const int32_t> attended = decoder.attended();
    for (Lane& lane : lanes) {
      if (!lane.beams) continue;
      const size_t count = lane.beams->running() * decoder.vocabulary();
      const size_t positions = attended.empty() ? 0 : lane.beams->running();
      lane.beams->advance(logits.first(count), attended.first(positions));
      attended = attended.subspan(positions);
      logits = logits.subspan(count);
      if (lane.beams->running() == 0) finish(lane);
    }
  }
}

}  // namespace lockstep
