// The token cache's folder, which any number of jobs share without a lock.
//
// An entry is written under a name of its own, and gets the entry's name only when it is whole and
// on disk. An intact entry keeps its file: on NFS, replacing it would end the jobs that map it.
#pragma once

#include "cache_entry.hpp"

namespace lockstep {

class EntryPlace {
 public:
  EntryPlace(const fs::path& folder, std::string identity);

  // Null if there is none that is intact. If there is a file all the same, `fault` says what is
  // wrong with it.
  CachedExamples open(std::string& fault) const;
  const fs::path& path() const { return path_; }

 private:
  std::string identity_;
  fs::path path_;
};

class EntryDraft {
 public:
  // Throws an Error if the folder cannot be written to.
  explicit EntryDraft(const EntryPlace& place);
  ~EntryDraft();
  EntryDraft(const EntryDraft&) = delete;
  EntryDraft& operator=(const EntryDraft&) = delete;

  std::string name() const { return path_.filename(); }
  Spool& spool() { return spool_; }
  // Throws an Error if the draft could not be written. `overwrite` replaces even an intact entry,
  // if it differs.
  void publish(bool overwrite);

 private:
  const EntryPlace& place_;
  fs::path path_;
  Spool spool_;
};

}  // namespace lockstep
