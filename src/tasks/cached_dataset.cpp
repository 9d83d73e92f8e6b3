#include "cache_entry.hpp"

namespace lockstep {

int64_t CachedDataset::size() const { return entry_->size(); }
int64_t CachedDataset::tokens(int64_t id) const { return entry_->slot(id).tokens; }
int64_t CachedDataset::target_tokens(int64_t id) const { return entry_->slot(id).target_tokens; }
std::string CachedDataset::describe() const { return entry_->notes().summary.description; }
Example CachedDataset::example(int64_t id) const { return entry_->example(id); }
bool CachedDataset::is_labelled() const { return entry_->notes().summary.labelled; }

int64_t CachedDataset::targets(int64_t id) const {
  return is_labelled() ? entry_->slot(id).targets : 0;
}

std::optional<uint64_t> CachedDataset::known_hash() const {
  return is_labelled() ? std::optional(entry_->example_hash()) : std::nullopt;
}

Batch CachedDataset::batch(std::span<const int64_t> ids) const {
  const auto extend = [](std::vector<int32_t>& all, const std::vector<int32_t>& more) {
    all.insert(all.end(), more.begin(), more.end());
    return static_cast<int32_t>(all.size());
  };
  Batch result{.example_ids = {ids.begin(), ids.end()}};
  for (const int64_t id : ids) {
    const Example one = example(id);
    result.offsets.push_back(extend(result.tokens, one.tokens));
    extend(result.token_types, one.token_types);
    result.token_types.resize(result.tokens.size());
    if (is_labelled()) extend(result.labels, one.labels);
    if (one.target_tokens.empty()) continue;
    result.target_offsets.push_back(extend(result.target_tokens, one.target_tokens));
  }
  return result;
}

}  // namespace lockstep
