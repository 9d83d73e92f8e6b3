# The simulated GPU of docs/simulated-gpu.md, and the programs that run on it.
set(LOCKSTEP_CUDA_HEADERS "" CACHE STRING
  "Folders with the headers of CUDA, cuBLAS and NCCL, for the simulated GPU in a build without CUDA")
set(cuda_headers ${LOCKSTEP_CUDA_HEADERS})
if(LOCKSTEP_HAS_CUDA)
  set(cuda_headers ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
endif()
find_package(Boost QUIET CONFIG COMPONENTS context)
find_path(nccl_header nccl.h PATHS ${cuda_headers} NO_DEFAULT_PATH NO_CACHE)
if(NOT nccl_header OR NOT Boost_FOUND OR NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU
    OR CUDA IN_LIST Kokkos_DEVICES)
  message(STATUS "Simulated GPU: none; it needs the headers of CUDA and NCCL, Boost.Context, GCC, "
    "and a Kokkos without CUDA")
  return()
endif()

add_library(simulated_options INTERFACE)
target_include_directories(simulated_options SYSTEM INTERFACE ${cuda_headers})
target_include_directories(simulated_options INTERFACE .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(simulated_options INTERFACE fmt::fmt)
set(optimized -O2 -fopenmp-simd)

# The product loads these two with dlopen. They call back into the program that has loaded them.
foreach(name cublas nccl)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(simulated_${name} MODULE ${sources})
  target_link_libraries(simulated_${name} PRIVATE simulated_options)
endforeach()
target_compile_options(simulated_cublas PRIVATE ${optimized})

# The product's cuda folders, with the runtime under them. As objects, they take the place of the
# back ends in the parts' archives, from which the linker takes only what is still missing.
file(GLOB back_ends CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/cuda/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/cuda/*.cu)
file(GLOB runtime CONFIGURE_DEPENDS gpu/*.cpp)
add_library(simulated_gpu OBJECT ${back_ends} ${kernels} ${runtime})
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "${optimized};-fno-strict-aliasing;-Wno-unknown-pragmas;-include;simulated/gpu/device_language.hpp")
set_source_files_properties(gpu/block.cpp gpu/instructions.cpp gpu/memory.cpp PROPERTIES
  COMPILE_OPTIONS "${optimized}")
set_source_files_properties(gpu/loader.cpp PROPERTIES COMPILE_DEFINITIONS
  STAND_INS="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(simulated_gpu PUBLIC LOCKSTEP_CUBLAS_FOLDER="" LOCKSTEP_NCCL_FOLDER="")
target_link_libraries(simulated_gpu PUBLIC
  simulated_options lockstep_kernels lockstep_comm MPI::MPI_C Boost::context ${CMAKE_DL_LIBS})
target_link_options(simulated_gpu INTERFACE -rdynamic LINKER:--wrap=dlopen)

# Links a program's objects again, to the simulated GPU.
function(add_simulated name program)
  add_executable(${name} $<TARGET_OBJECTS:${program}> ${ARGN})
  add_dependencies(${name} simulated_cublas simulated_nccl)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  target_link_libraries(${name} PRIVATE simulated_gpu ${libraries})
endfunction()

add_simulated(lockstep_simulated lockstep)
add_simulated(lockstep_faulty lockstep faults.cpp)
target_link_options(lockstep_faulty PRIVATE
  LINKER:--wrap=cudaStreamWaitEvent,--wrap=cudaMemcpyAsync,--wrap=dlsym)

# add_simulated_tests(PROGRAM [RANKS n] [GPUS n] [WITHOUT patterns...])
# Runs the Gpu tests of an existing program, none of which may skip. CI leaves out the slowest.
function(add_simulated_tests program)
  cmake_parse_arguments(test "" "RANKS;GPUS" "WITHOUT" ${ARGN})
  add_simulated(${program}_simulated ${program})
  if(test_RANKS)
    set(launcher ${MPIEXEC_EXECUTABLE} -n ${test_RANKS})
  endif()
  if(test_GPUS)
    list(APPEND mpi_environment LOCKSTEP_SIMULATED_GPUS=${test_GPUS})
  endif()
  list(JOIN test_WITHOUT : left_out)
  add_test(NAME simulated.${program}
    COMMAND ${launcher} $<TARGET_FILE:${program}_simulated> --gtest_filter=*Gpu*-${left_out})
  set_tests_properties(simulated.${program} PROPERTIES TIMEOUT 300 ENVIRONMENT "${mpi_environment}"
    ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:
    FAIL_REGULAR_EXPRESSION "SKIPPED;Running 0 tests")
endfunction()

add_simulated_tests(device_tests)
add_simulated_tests(kernels_tests)
add_simulated_tests(models_tests
  WITHOUT T5*FiniteDifferences* T5*OverflowF16* Translator*FiniteDifferences*)
add_simulated_tests(parallel_tests WITHOUT *FiniteDifferences*)
add_simulated_tests(comm_mpi_tests RANKS 3 GPUS 1)
add_simulated_tests(parallel_mpi_tests RANKS 3 WITHOUT *WhateverTheirBatchesHold*)
add_simulated_tests(train_mpi_tests RANKS 2
  WITHOUT *BertFollows* *Xlm* *T5Follows* *Untied* *Frozen* *LoraBeside* *LoraOnRoberta* *TracksF32*)

add_simulated(gpu_check_simulated gpu_check)
add_test(NAME simulated.gpu_check COMMAND gpu_check_simulated)
set_tests_properties(simulated.gpu_check PROPERTIES TIMEOUT 300
  ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(simulated_tests ${sources} simulated_job.cpp)
target_link_libraries(simulated_tests PRIVATE simulated_gpu job_support GTest::gmock_main)
target_include_directories(simulated_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
add_dependencies(simulated_tests lockstep lockstep_simulated lockstep_faulty)
gtest_discover_tests(simulated_tests TEST_PREFIX simulated. TEST_FILTER -Full* NO_PRETTY_VALUES
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES TIMEOUT 300 ENVIRONMENT ${sleeping_threads})
