// One split's examples as the token cache stores them. docs/token-cache.md has the layout.
#pragma once

#include <atomic>

#include "kept_messages.hpp"
#include "lockstep/data/mapped_file.hpp"
#include "packing.hpp"
#include "spool.hpp"

namespace lockstep {

// Raise it with any change to the layout, or to what a reader, tokenizer or task makes of a file.
inline constexpr int token_cache_version = 1;

// Planning asks for every example's size, and so must not have to touch the examples.
struct ExampleSlot {
  int64_t offset = 0;
  uint32_t bytes = 0;
  int32_t tokens = 0;  // With the target's.
  int32_t target_tokens = 0;
  int32_t targets = 0;
};

struct EntryNotes {
  std::string identity;  // The key, in full.
  SplitSummary summary;
  KeptMessages messages;
};

class EntryWriter {
 public:
  explicit EntryWriter(Spool& out);
  void add(const Example& example);
  void finish(const EntryNotes& notes);

 private:
  Spool& out_;
  Spool slots_;
  Packer packer_;
  uint64_t hash_ = 0;
};

// Puts the checksum into a finished entry, and returns it.
uint64_t seal_entry(File& file);

class CacheEntry {
 public:
  // Takes what a writer has just finished.
  explicit CacheEntry(Spool& spool);
  // Reads it all to check it. Throws an Error if it is damaged.
  explicit CacheEntry(const fs::path& path);

  int64_t size() const { return count_; }
  ExampleSlot slot(int64_t id) const;
  Example example(int64_t id) const;
  const EntryNotes& notes() const { return notes_; }
  uint64_t example_hash() const { return example_hash_; }
  uint64_t checksum() const { return checksum_; }

 private:
  void read_end();
  void limit_resident_pages(const ExampleSlot& slot) const;

  std::optional<MappedFile> mapped_;
  std::string held_;
  std::string_view bytes_;
  int64_t slots_offset_ = 0;
  int64_t count_ = 0;
  uint64_t example_hash_ = 0;
  uint64_t checksum_ = 0;
  EntryNotes notes_;
  mutable std::atomic<int64_t> last_read_end_ = 0;
  mutable std::atomic<int64_t> touched_ = 0;  // About how many bytes, since the last release.
};

}  // namespace lockstep
