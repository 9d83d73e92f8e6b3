#include "staging.hpp"

#include <cstdio>

#include "lockstep/base/fault_point.hpp"
#include "lockstep/checkpoint/checkpoint.hpp"

namespace lockstep {
namespace {

constexpr std::string_view partial = ".lockstep-partial";    // Incomplete: worth nothing.
constexpr std::string_view replaced = ".lockstep-replaced";  // Whole, and about to be superseded.
constexpr std::string_view removed = ".lockstep-removed";

// The leading dot keeps it out of other tools' checkpoint-* patterns.
fs::path hidden(const fs::path& path, std::string_view suffix) {
  return path.parent_path() / fmt::format(".{}{}", path.filename().string(), suffix);
}

// For a path that is already hidden. NFS keeps a file that is open somewhere, and so its folder;
// that must not end a run, and the next start tries again.
void try_to_remove(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

}  // namespace

fs::path staging_path(const fs::path& target) { return hidden(target, partial); }

bool is_staging(const fs::path& path) {
  const std::string name = path.filename();
  // While a file is open, MPI-IO may keep others beside it, whose names extend its own.
  return name.starts_with('.') && (name.find(partial) != std::string::npos ||
                                   name.ends_with(replaced) || name.ends_with(removed));
}

void with_staging(const Communicator& ranks, const fs::path& target,
                  const std::function<void(const fs::path&)>& write) {
  const fs::path staged = staging_path(target);
  ranks.agree_on_root([&] {
    remove_tree(staged);
    return "";
  });
  try {
    write(staged);
  } catch (const AgreedError& error) {
    discard_staging(ranks, target, error);
  }
}

void discard_staging(const Communicator& ranks, const fs::path& target, const AgreedError& error) {
  const fs::path staged = staging_path(target);
  ranks.agree([] {});  // Every rank has closed its files.
  ranks.agree_on_root([&] {
    try_to_remove(staged);
    return "";
  });
  // The user knows the file by its final name, and the hidden one no longer exists.
  std::string message = error.what();
  if (const size_t at = message.find(staged.native()); at != std::string::npos) {
    message.replace(at, staged.native().size(), target.native());
  }
  throw AgreedError(error.exit_code(), message);
}

void publish_folder(const fs::path& staged, const fs::path& target, const fs::path& keep_as) {
  fault_point("publication");
  if (!is_present(target)) {
    rename_durably(staged, target);
    return;
  }
  const fs::path old = keep_as.empty() ? hidden(target, replaced) : keep_as;
  if (keep_as.empty()) remove_tree(old);
  try {
    rename_durably(target, old);
    rename_durably(staged, target);
  } catch (const Error&) {
    if (!is_present(target)) std::rename(old.c_str(), target.c_str());
    throw;
  }
  if (!keep_as.empty()) return;
  // Half of it must not stay under a name that would be recovered.
  const fs::path doomed = hidden(target, removed);
  try_to_remove(std::rename(old.c_str(), doomed.c_str()) == 0 ? doomed : old);
}

void discard_folder(const fs::path& folder) {
  const fs::path doomed = hidden(folder, removed);
  remove_tree(doomed);
  rename_durably(folder, doomed);
  fault_point("removal");
  try_to_remove(doomed);
}

void remove_stale_staging(const fs::path& output_dir) {
  for (const fs::path& entry : entries_of(output_dir)) {
    if (!is_staging(entry)) continue;
    const fs::path original = output_dir / entry.stem().string().substr(1);
    if (entry.extension() == replaced && !is_present(original)) {
      rename_durably(entry, original);  // The job died between the two renames of a replacement.
    } else {
      try_to_remove(entry);
    }
  }
}

}  // namespace lockstep
