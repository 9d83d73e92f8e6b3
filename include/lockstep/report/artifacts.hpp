// Checkpoints and models that wait for an upload, under names that rotation does not remove.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lockstep/base/files.hpp"

namespace lockstep {

struct Artifact {
  struct Member {
    std::string name;
    std::string md5;  // In base 64; empty until it has been read.
    int64_t size = 0;
  };

  int64_t step = 0;
  double epoch = 0;
  bool is_final = false;
  std::vector<Member> members;

  std::string label() const;  // checkpoint-8, final-16
  bool has_digests() const;
};

// For each artifact, a folder of its files and a JSON file that lists them. Once they are uploaded
// the files may go, and the list stays as the sign that they were sent.
class ArtifactStore {
 public:
  explicit ArtifactStore(const fs::path& folder) : folder_(fs::absolute(folder)) {}

  // Weights are hard-linked where the file system allows, and the small files copied. Does nothing
  // if the artifact has been kept before.
  void keep(Artifact artifact, const std::vector<fs::path>& files) const;
  void forget_after(int64_t step) const;
  void release(const Artifact& artifact) const { fs::remove_all(folder_of(artifact)); }
  // Oldest first.
  std::vector<Artifact> waiting() const;
  // Reads the files, once in their life. Gives up if `goes_on`, asked between pieces, says no.
  void add_digests(Artifact& artifact, const std::function<bool()>& goes_on) const;

  const fs::path& folder() const { return folder_; }
  fs::path folder_of(const Artifact& artifact) const { return folder_ / artifact.label(); }

 private:
  fs::path list_of(const Artifact& artifact) const;
  void write_list(const Artifact& artifact) const;
  std::vector<Artifact> listed() const;

  fs::path folder_;
};

}  // namespace lockstep
