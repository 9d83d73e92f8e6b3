#include "libraries.hpp"

#include <H5public.h>
#include <fmt/core.h>
#include <oneapi/dnnl/dnnl.h>

// Its configuration alone: the other headers of a Kokkos for CUDA would need nvcc.
#define KOKKOS_MACROS_HPP
#include <KokkosCore_config.h>

#include "lockstep/comm/launch.hpp"

namespace lockstep {

std::string library_versions() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  H5get_libversion(&major, &minor, &release);
  const dnnl_version_t* dnnl = dnnl_version();
  return fmt::format("Lockstep {}, {}, HDF5 {}.{}.{}, oneDNN {}.{}.{}, Kokkos {}.{}",
                     LOCKSTEP_VERSION, mpi_library().version, major, minor, release, dnnl->major,
                     dnnl->minor, dnnl->patch, KOKKOS_VERSION / 10000, KOKKOS_VERSION / 100 % 100);
}

}  // namespace lockstep
