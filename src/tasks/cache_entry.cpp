#include "cache_entry.hpp"

#include <sys/mman.h>

#include <cstring>

#include "content_hash.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/hash.hpp"

namespace lockstep {
namespace {

constexpr std::string_view entry_opening = "LSTOKENS";

struct EntryEnd {
  int64_t slots_offset = 0;
  int64_t count = 0;
  uint64_t example_hash = 0;
  uint64_t checksum = 0;  // Of every byte before it.
};

template <class Plain>
std::string_view raw_bytes(const Plain* first, size_t count = 1) {
  return {reinterpret_cast<const char*>(first), count * sizeof(Plain)};
}

}  // namespace

EntryWriter::EntryWriter(Spool& out) : out_(out) { out_.append(entry_opening); }

void EntryWriter::add(const Example& example) {
  packer_.bytes.clear();
  packer_.example(example);
  if (packer_.bytes.size() > INT32_MAX) throw InputError("an example must be smaller than 2 GiB");
  const ExampleSlot slot{
      .offset = out_.size(),
      .bytes = static_cast<uint32_t>(packer_.bytes.size()),
      .tokens = static_cast<int32_t>(example.tokens.size() + example.target_tokens.size()),
      .target_tokens = static_cast<int32_t>(example.target_tokens.size()),
      .targets = static_cast<int32_t>(example.targets)};
  slots_.append(raw_bytes(&slot));
  out_.append(packer_.bytes);
  // Checkpoints hold this hash, so it must stay the one that train/run_settings.cpp computes.
  hash_ = hash_bytes(raw_bytes(example.tokens.data(), example.tokens.size()), hash_);
  hash_ = hash_bytes(raw_bytes(example.labels.data(), example.labels.size()), hash_);
}

void EntryWriter::finish(const EntryNotes& notes) {
  const EntryEnd end{.slots_offset = out_.size(),
                     .count = slots_.size() / static_cast<int64_t>(sizeof(ExampleSlot)),
                     .example_hash = hash_};
  out_.append(slots_);
  Packer packed;
  packed.text(notes.identity);
  packed.text(notes.summary.description);
  packed.number(notes.summary.labelled ? 1 : 0);
  packed.text(notes.messages.logged);
  packed.text(notes.messages.remarked);
  out_.append(packed.bytes);
  out_.append(raw_bytes(&end));
}

uint64_t seal_entry(File& file) {
  const int64_t covered = file.size() - static_cast<int64_t>(sizeof(uint64_t));
  const uint64_t checksum = hash_contents(file, covered);
  file.write_at(covered, &checksum, sizeof checksum);
  return checksum;
}

CacheEntry::CacheEntry(Spool& spool) {
  if (std::optional<File>& file = spool.finish()) {
    bytes_ = mapped_.emplace(std::move(*file)).bytes();
  } else {
    held_ = std::move(spool.held());
    bytes_ = held_;
  }
  read_end();
}

CacheEntry::CacheEntry(const fs::path& path) {
  bytes_ = mapped_.emplace(path).bytes();
  const int64_t covered = std::ssize(bytes_) - static_cast<int64_t>(sizeof(uint64_t));
  uint64_t stored = 0;
  const bool has_end = bytes_.size() >= entry_opening.size() + sizeof(EntryEnd);
  if (has_end) mapped_->file().read_at(covered, &stored, sizeof stored);
  if (!has_end || stored != hash_contents(mapped_->file(), covered)) {
    throw RunError("{}: the file is damaged or cut short", path.string());
  }
  read_end();
}

void CacheEntry::read_end() {
  EntryEnd end;
  const size_t end_offset = bytes_.size() - sizeof end;
  std::memcpy(&end, bytes_.data() + end_offset, sizeof end);
  if (!bytes_.starts_with(entry_opening) || static_cast<size_t>(end.slots_offset) > end_offset ||
      static_cast<size_t>(end.count) > (end_offset - end.slots_offset) / sizeof(ExampleSlot)) {
    throw RunError("{}: the file is damaged", mapped_ ? mapped_->name() : "the token cache");
  }
  slots_offset_ = end.slots_offset;
  count_ = end.count;
  example_hash_ = end.example_hash;
  checksum_ = end.checksum;
  Unpacker packed(bytes_.substr(slots_offset_ + (count_ * sizeof(ExampleSlot))));
  notes_.identity = packed.text();
  notes_.summary.description = packed.text();
  notes_.summary.labelled = packed.number() != 0;
  notes_.messages.logged = packed.text();
  notes_.messages.remarked = packed.text();
}

ExampleSlot CacheEntry::slot(int64_t id) const {
  if (id < 0 || id >= count_) throw std::out_of_range(fmt::format("there is no example {}", id));
  ExampleSlot found;
  std::memcpy(&found, bytes_.data() + slots_offset_ + (id * sizeof found), sizeof found);
  return found;
}

Example CacheEntry::example(int64_t id) const {
  const ExampleSlot found = slot(id);
  limit_resident_pages(found);
  return Unpacker(bytes_.substr(found.offset, found.bytes)).example();
}

// A mapped page counts as the process's own from its first use, and an epoch uses them all. Pages
// that are given back stay in the system's cache for as long as it has room.
void CacheEntry::limit_resident_pages(const ExampleSlot& slot) const {
  constexpr int64_t most_resident = 32 << 20;
  constexpr int64_t mapped_by_a_fault = 2 << 20;  // Newer kernels map a whole large folio.
  if (!mapped_ || slots_offset_ <= most_resident) return;
  const bool jumps = last_read_end_.exchange(slot.offset + slot.bytes) != slot.offset;
  touched_ += slot.bytes + (jumps ? mapped_by_a_fault : 0);
  if (touched_ < most_resident) return;
  touched_ = 0;
  madvise(const_cast<char*>(bytes_.data()), slots_offset_, MADV_DONTNEED);
}

}  // namespace lockstep
