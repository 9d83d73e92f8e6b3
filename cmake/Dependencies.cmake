# Finds every library. Nothing is downloaded; cmake/install_packages.sh installs them on Debian.
# This file is installed, and find_package(lockstep) includes it too.
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12) # Or its core.h lacks fmt::format.
  set_property(TARGET fmt::fmt APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG 1.6.32 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(MPI REQUIRED COMPONENTS C)
set_property(TARGET MPI::MPI_C APPEND PROPERTY
  INTERFACE_COMPILE_DEFINITIONS OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(tiff REQUIRED IMPORTED_TARGET libtiff-4>=4.5)

set(HDF5_PREFER_PARALLEL ON)
find_package(HDF5 REQUIRED COMPONENTS C)

# oneDNN's own CMake config asks for OpenCL, which the CPU products do not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
add_library(lockstep::dnnl INTERFACE IMPORTED)
target_include_directories(lockstep::dnnl INTERFACE ${DNNL_INCLUDE_DIR})
target_link_libraries(lockstep::dnnl INTERFACE ${DNNL_LIBRARY})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
add_library(lockstep::protozero INTERFACE IMPORTED)
target_include_directories(lockstep::protozero INTERFACE ${PROTOZERO_INCLUDE_DIR})

# Debian 12 has Kokkos only inside Trilinos, with a CMake config that cannot be loaded.
set(Kokkos_LAUNCH_COMPILER OFF) # Or it would send whole parts to nvcc; see KokkosCuda.cmake.
find_package(Kokkos 4 QUIET)
if(NOT Kokkos_FOUND)
  find_package(Kokkos 5 QUIET)
endif()
if(NOT Kokkos_FOUND)
  find_path(KOKKOS_INCLUDE_DIR Kokkos_Core.hpp PATH_SUFFIXES trilinos REQUIRED)
  find_library(KOKKOS_LIBRARY trilinos_kokkoscore REQUIRED)
  add_library(Kokkos::kokkos INTERFACE IMPORTED)
  target_include_directories(Kokkos::kokkos INTERFACE ${KOKKOS_INCLUDE_DIR})
  target_link_libraries(Kokkos::kokkos INTERFACE ${KOKKOS_LIBRARY} ${CMAKE_DL_LIBS})
endif()
