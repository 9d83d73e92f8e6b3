#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>
#include <numeric>
#include <thread>

#include "lockstep/base/paths.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/checkpoint/disk_need.hpp"
#include "lockstep/checkpoint/output_lock.hpp"
#include "lockstep/checkpoint/tensor_file.hpp"
#include "lockstep/comm/mpi_runtime.hpp"
#include "trials.hpp"

namespace lockstep {
namespace {

// A relative path stays relative, since each rank of a run reads it from its own working folder.
fs::path nearest_that_exists(fs::path folder) {
  while (folder.has_relative_path() && !is_there(folder)) folder = folder.parent_path();
  return folder.empty() ? "." : folder;
}

class TrialFolder {
 public:
  TrialFolder(const Communicator& ranks, const fs::path& parent)
      : is_owner_(ranks.is_root()), path_(ranks.agree_on_root([&] {
          std::string name = parent / ".lockstep-doctor-XXXXXX";
          if (mkdtemp(name.data()) == nullptr) {
            throw RunError("{}: cannot write there: {}", parent.string(), system_message());
          }
          return name;
        })) {}
  ~TrialFolder() {
    std::error_code ignored;
    if (is_owner_) fs::remove_all(path_, ignored);
  }
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;

  const fs::path& path() const { return path_; }

 private:
  bool is_owner_;
  fs::path path_;
};

// A network file system may take a moment to show a new name on another node.
bool comes_into_view(const fs::path& path) {
  for (const Stopwatch clock; !is_there(path);) {
    if (clock.seconds() > 3) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return true;
}

std::vector<std::string> ranks_that_miss(const Communicator& ranks, const fs::path& folder) {
  std::vector<std::string> blind = ranks.all_gather(
      comes_into_view(folder) ? "" : fmt::format("rank {} on {}", ranks.rank(), host_name()));
  std::erase(blind, "");
  return blind;
}

// ", with 3.0 GiB free", or nothing if the file system does not say.
std::string room_in(const fs::path& folder) {
  const std::optional<FreeSpace> room = free_space(folder);
  if (!room) return "";
  return fmt::format(", with {} free{}", format_bytes(room->bytes),
                     room->is_quota ? " in your quota" : "");
}

void check_file_system(const fs::path& folder, Findings& findings) {
  if (const OutputLock lock(folder); lock.warning()) {
    findings.push_back({.text = "the output folder's file system has no locks; see that no two "
                                "jobs write to one folder"});
  }
  if (struct statfs system{};
      statfs(folder.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC) {
    findings.push_back({.text = "the output folder is in memory, so its checkpoints end with the "
                                "node; give an --output_dir on a disk"});
  }
}

// With the code that writes a checkpoint, so the time includes its checksums and its sync.
double seconds_to_write(const Communicator& ranks, const fs::path& file, int64_t count) {
  std::vector<float> values;
  ranks.agree([&] { values.resize(count); });
  std::iota(values.begin(), values.end(), static_cast<float>(ranks.rank()));
  const TensorPart part{.info = {"trial", {ranks.size(), count}},
                        .first = ranks.rank() * count,
                        .values = host_view(values)};
  wait_for_all(ranks);
  const Stopwatch clock;
  write_tensor_file(ranks, *make_host_stream(), file, {&part, 1});
  const double seconds = clock.seconds();
  verify_tensor_file(ranks, file);
  return seconds;
}

}  // namespace

void try_output_folder(const Worker& worker, const fs::path& output_dir, int64_t bytes_a_rank,
                       Log& log, Findings& findings) {
  const Communicator& ranks = worker.ranks;
  const fs::path parent = nearest_that_exists(output_dir);
  try {
    const TrialFolder folder(ranks, parent);
    if (const auto blind = ranks_that_miss(ranks, folder.path()); !blind.empty()) {
      findings.push_back(
          {true, fmt::format("{} cannot see what rank 0 writes in {}; give an --output_dir on a "
                             "file system that all nodes share",
                             join(blind, 4), parent.string())});
      return;
    }
    ranks.agree_on_root([&] {
      log.info("folder:      every rank sees {}{}", fs::canonical(parent).string(),
               room_in(parent));
      check_file_system(folder.path(), findings);
      return std::string();
    });
    const int64_t bytes = bytes_a_rank * ranks.size();
    const double seconds =
        seconds_to_write(ranks, folder.path() / "trial.h5", bytes_a_rank / int64_t{sizeof(float)});
    log.info("write:       {} at {}/s, synced and verified", format_bytes(bytes),
             format_bytes(static_cast<int64_t>(static_cast<double>(bytes) / seconds)));
  } catch (const AgreedError& error) {
    findings.push_back({true, fmt::format("{}; check the folder's permissions and your quota, or "
                                          "give another --output_dir",
                                          error.what())});
  }
}

}  // namespace lockstep
