// The key of a token cache's entry, as text.
#pragma once

#include "lockstep/tasks/token_cache.hpp"

namespace lockstep {

// Reads the files. Empty if one is missing, or is a pipe and so can be read only once.
std::string cache_identity(const CacheKey& key, const TokenizingContext& context);

// The names that a task may give the files. Keys of one identity have equally many.
std::vector<std::string> names_in_messages(const CacheKey& key);

}  // namespace lockstep
