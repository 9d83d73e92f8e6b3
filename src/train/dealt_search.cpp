#include "dealt_search.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/base/json.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/parallel/dealing.hpp"

namespace lockstep {
namespace {

Json packed(const Generated& result) {
  Json runners_up = Json::array();
  for (const Generated& other : result.runners_up) runners_up.push_back(packed(other));
  return Json::array({result.tokens, result.ending, result.attended, result.score, runners_up});
}

Generated unpacked(const Json& values) {
  Generated result{values[0], values[1], values[2], values[3]};
  for (const Json& other : values[4]) result.runners_up.push_back(unpacked(other));
  return result;
}

}  // namespace

std::vector<Prompt> deal_prompts(const Communicator& replicas, std::vector<Prompt> all) {
  std::vector<int64_t> ids(all.size());
  std::iota(ids.begin(), ids.end(), 0);
  const Deal deal{replicas.rank(), replicas.size(), ceil_div(std::ssize(ids), replicas.size())};
  const auto hands = deal_examples(ids, [&](int64_t id) { return all[id].size(); }, deal);
  std::vector<Prompt> mine;
  for (const int64_t id : hands.front()) mine.push_back(std::move(all[id]));
  std::ranges::stable_sort(mine, std::greater(), &Prompt::size);
  return mine;
}

std::vector<Generated> search_and_merge(const Executor& executor, Decoder& decoder,
                                        std::span<const Prompt> prompts, SearchSettings settings,
                                        Log& log) {
  const Worker& worker = executor.worker();
  Progress progress(log, worker.replicas().size() == 1 ? "prompts" : "rank 0's prompts",
                    std::ssize(prompts));
  settings.on_progress = [&](int64_t done) { progress.update(done); };
  const std::vector<Generated> results = search(decoder, prompts, settings);

  Json mine = Json::array();
  for (size_t i = 0; executor.has_outputs() && i < prompts.size(); ++i) {
    mine.push_back(Json::array({prompts[i].id, packed(results[i])}));
  }
  std::vector<Generated> merged;
  for (const std::string& text : worker.ranks.gather(mine.dump())) {
    for (const Json& result : Json::parse(text)) {
      const size_t id = result[0];
      merged.resize(std::max(merged.size(), id + 1));
      merged[id] = unpacked(result[1]);
    }
  }
  return merged;
}

}  // namespace lockstep
