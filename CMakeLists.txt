cmake_minimum_required(VERSION 3.25)
project(lockstep VERSION 0.1.0 LANGUAGES C CXX)

option(LOCKSTEP_TESTS "Build the tests" ON)
option(LOCKSTEP_BENCHMARKS "Build the kernel benchmarks" ON)
option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)
option(LOCKSTEP_CUDA "Build the GPU back end if nvcc is found" ON)
option(LOCKSTEP_ARROW "Read Parquet and Arrow files if Apache Arrow is found" ON)
option(LOCKSTEP_SANITIZERS "Also run the unit tests under the sanitizers" OFF)
option(LOCKSTEP_BUNDLES "Compile several sources at a time: a faster first build, slower rebuilds" ON)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
if(LOCKSTEP_HAS_CUDA)
  include(cmake/Nccl.cmake)
endif()
include(cmake/Part.cmake)

# Lowest first. A part may include only what it lists under USES; .ci/check_layers.py checks that.
lockstep_part(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::xxhash PkgConfig::utf8proc ZLIB::ZLIB Iconv::Iconv)
lockstep_part(device USES base PRIVATE Kokkos::kokkos GPU lockstep::cuda)
lockstep_part(kernels USES base device
  PRIVATE Kokkos::kokkos OpenMP::OpenMP_CXX lockstep::dnnl GPU lockstep::cuda)
lockstep_part(comm USES base device PRIVATE MPI::MPI_C OpenMP::OpenMP_CXX GPU lockstep::cuda)
lockstep_part(data USES base device
  PRIVATE CURL::libcurl PkgConfig::utf8proc OpenSSL::Crypto yaml-cpp ${CMAKE_DL_LIBS})
lockstep_part(text USES base PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc PkgConfig::sentencepiece)
lockstep_part(jinja USES base PRIVATE PkgConfig::utf8proc)
lockstep_part(image USES base PRIVATE JPEG::JPEG PNG::PNG PkgConfig::webp PkgConfig::tiff)
lockstep_part(scores USES base text jinja)
lockstep_part(nn USES base device kernels)
lockstep_part(optim USES base device kernels)
lockstep_part(models USES base device kernels data nn)
lockstep_part(parallel USES base device kernels comm nn optim models)
lockstep_part(generate USES base models)
lockstep_part(tasks USES base data text jinja image scores nn models PRIVATE OpenMP::OpenMP_CXX)
lockstep_part(planning USES base device kernels comm nn optim models parallel tasks)
lockstep_part(checkpoint USES base device comm data PRIVATE HDF5::HDF5 MPI::MPI_C ZLIB::ZLIB)
lockstep_part(report USES base text PRIVATE ZLIB::ZLIB OpenSSL::Crypto lockstep::protozero)
lockstep_part(config USES base device data optim models parallel generate tasks planning checkpoint
  report PRIVATE yaml-cpp)
lockstep_part(exporting USES base device kernels data nn models checkpoint)
lockstep_part(train
  USES base device kernels comm data text nn optim models parallel tasks checkpoint report config
  generate planning scores image)
lockstep_part(doctor USES base device comm parallel checkpoint train
  PRIVATE HDF5::HDF5 MPI::MPI_C OpenMP::OpenMP_CXX Kokkos::kokkos lockstep::dnnl GPU lockstep::cuda)
set_source_files_properties(src/doctor/libraries.cpp src/tasks/cache_identity.cpp PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
lockstep_part(sweep USES base comm checkpoint report config train)

# These parts only direct the work, and compile in two thirds of the time when optimized less.
foreach(part models parallel planning checkpoint report config exporting train doctor sweep)
  target_compile_options(lockstep_${part} PRIVATE "$<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>")
endforeach()

# These let loops with square roots and selects vectorize. None of them reorders arithmetic.
target_compile_options(lockstep_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math;-ffp-contract=fast>")
set_source_files_properties(src/device/dtype.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

if(CUDA IN_LIST Kokkos_DEVICES)
  include(cmake/KokkosCuda.cmake)
endif()

add_subdirectory(app)
include(cmake/Arrow.cmake)
include(cmake/Install.cmake)
if(LOCKSTEP_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  # Debian describes it to pkg-config, and conda-forge to CMake.
  pkg_check_modules(cpp_httplib QUIET IMPORTED_TARGET cpp-httplib)
  if(cpp_httplib_FOUND)
    add_library(httplib::httplib ALIAS PkgConfig::cpp_httplib)
  else()
    find_package(httplib REQUIRED)
  endif()
  add_subdirectory(tests)
  if(LOCKSTEP_SANITIZERS)
    include(cmake/Sanitizers.cmake)
  endif()
endif()
if(LOCKSTEP_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(LOCKSTEP_BUNDLES)
  include(cmake/Bundles.cmake)
  lockstep_bundle_sources(${PROJECT_SOURCE_DIR})
endif()
