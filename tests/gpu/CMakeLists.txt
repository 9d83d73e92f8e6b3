# gpu_check on its own, from the product's sources, with nothing but the CUDA toolkit.
# tests/run.sh --gpu-minimal builds and runs it. The whole build makes it too, with the libraries.
cmake_minimum_required(VERSION 3.25)
project(lockstep_gpu_check LANGUAGES CXX)

option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(LOCKSTEP_CUDA ON)
include(${root}/cmake/Compiler.cmake)
include(${root}/cmake/Cuda.cmake)
if(NOT LOCKSTEP_HAS_CUDA)
  message(FATAL_ERROR "This needs nvcc, on the PATH or in CMAKE_CUDA_COMPILER.")
endif()

file(GLOB checks CONFIGURE_DEPENDS *.cpp stand_ins/*.cpp)
list(FILTER checks EXCLUDE REGEX "_test\\.cpp$")
file(GLOB back_end CONFIGURE_DEPENDS
  ${root}/src/device/cuda/*.cpp ${root}/src/kernels/cuda/*.cpp ${root}/src/kernels/cuda/*.cu)
set(shared
  src/base/activity.cpp src/base/error.cpp src/base/random.cpp src/base/wording.cpp
  src/device/buffer.cpp src/device/dtype.cpp src/device/host_stream.cpp
  tests/kernels/attention_twin.cpp tests/kernels/values.cpp)
list(TRANSFORM shared PREPEND ${root}/)

add_executable(gpu_check ${checks} ${back_end} ${shared})
target_include_directories(gpu_check PRIVATE stand_ins ${root}/include ${root}/tests)
target_link_libraries(gpu_check PRIVATE lockstep::cuda)
