// Stands between the product and the calls that store files, through the linker's --wrap.
#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "injector.hpp"

namespace lockstep::injector {
namespace {

// The errno that each call fails with, or 0.
std::atomic<int> write_error = 0;
std::atomic<int> fsync_error = 0;
std::atomic<int> close_error = 0;

int error_for(int descriptor, const std::atomic<int>& error) {
  struct stat status{};
  const bool stores = error != 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                      (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
  return stores ? error.load() : 0;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

bool break_disk(std::string_view fault) {
  if (!fault.starts_with("enospc-") && !fault.starts_with("edquot-")) return false;
  const int error = fault.starts_with("enospc-") ? ENOSPC : EDQUOT;
  const std::string_view call = fault.substr(fault.find('-') + 1);
  if (call == "write") write_error = error;
  if (call == "fsync") fsync_error = error;
  if (call == "close") close_error = error;
  return write_error + fsync_error + close_error != 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
decltype(pwrite) __real_pwrite, __wrap_pwrite;
decltype(fsync) __real_fsync, __wrap_fsync;
decltype(close) __real_close, __wrap_close;
decltype(MPI_File_write_at) __real_MPI_File_write_at, __wrap_MPI_File_write_at;
}

ssize_t __wrap_pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  const int error = error_for(descriptor, write_error);
  return error != 0 ? fail_with(error) : __real_pwrite(descriptor, data, bytes, offset);
}

int __wrap_fsync(int descriptor) {
  const int error = error_for(descriptor, fsync_error);
  return error != 0 ? fail_with(error) : __real_fsync(descriptor);
}

// As on NFS, the descriptor is gone all the same.
int __wrap_close(int descriptor) {
  const int error = error_for(descriptor, close_error);
  const int result = __real_close(descriptor);
  return error != 0 ? fail_with(error) : result;
}

// As in Open MPI, a full disk is a success with a short count.
int __wrap_MPI_File_write_at(MPI_File file, MPI_Offset offset, const void* data, int count,
                             MPI_Datatype type, MPI_Status* status) {
  return __real_MPI_File_write_at(file, offset, data, write_error != 0 ? 0 : count, type, status);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace lockstep::injector
