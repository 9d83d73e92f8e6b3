// Asks the MPI library about itself, with the few calls that are allowed before MPI_Init.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "lockstep/comm/launch.hpp"
#include "lockstep/comm/mpi_handle.hpp"

namespace lockstep {
namespace {

// Each of Open MPI's components is a category of the tool interface.
bool lacks_pmi_components() {
  int provided = 0;
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS) return false;
  return std::ranges::none_of(std::array{"opal_pmix_s1", "opal_pmix_s2", "opal_pmix_cray"},
                              [](const char* name) {
                                int index = 0;
                                return MPI_T_category_get_index(name, &index) == MPI_SUCCESS;
                              });
}

// In a child, since the tool interface fixes settings that MPI_Init has yet to choose. If the child
// cannot tell, the launch gets its chance.
bool probe_slurm_pmi() {
  constexpr int certainly_not = 3;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(lacks_pmi_components() ? certainly_not : 0);
  }
  int status = 0;
  return child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
         WEXITSTATUS(status) != certainly_not;
}

}  // namespace

MpiLibrary mpi_library() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  text.resize(text.find_first_of(std::string_view(",\n\0", 3)));
  std::ranges::replace(text, '\t', ' ');
  constexpr std::string_view open_mpi = "Open MPI v";
  const long major =
      text.starts_with(open_mpi) ? std::strtol(&text[open_mpi.size()], nullptr, 10) : 0;
  return {text, static_cast<int>(major), probe_slurm_pmi};
}

}  // namespace lockstep
