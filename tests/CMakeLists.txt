# One test program a part, from tests/<part>/*_test.cpp. Files named *_mpi_test.cpp go into a second
# program that runs under mpirun. tests/jobs and tests/*_jobs run the binary, as a user does.
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

# Tests compile three times as fast unoptimized, and the code under test is still optimized.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "mpi_main")
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC lockstep_base GTest::gmock ${RAPIDCHECK_LIBRARY}
  PRIVATE ZLIB::ZLIB Iconv::Iconv)
target_compile_definitions(test_support PRIVATE
  LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Tests run side by side, and threads that spin while they wait would slow them a hundredfold.
set(sleeping_threads OMP_WAIT_POLICY=passive)
set(mpi_environment ${sleeping_threads}
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1)
set(mpi_environment ${mpi_environment} PARENT_SCOPE)

function(add_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(jobs/job|jobs/process|data/fake_hub)\\.cpp$") # Libraries, below.
  set(mpi_sources ${sources})
  list(FILTER sources EXCLUDE REGEX "_mpi_test")
  list(FILTER mpi_sources INCLUDE REGEX "_mpi_test")
  if(sources)
    add_executable(${name}_tests ${sources})
    target_link_libraries(${name}_tests PRIVATE ${ARGN} test_support GTest::gmock_main)
    gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
      DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300 ENVIRONMENT ${sleeping_threads})
  endif()
  if(mpi_sources)
    add_executable(${name}_mpi_tests ${mpi_sources} support/mpi_main.cpp)
    target_link_libraries(${name}_mpi_tests PRIVATE ${ARGN} lockstep_comm test_support)
    foreach(ranks 1 2 3 4)
      add_test(NAME ${name}.on_${ranks}_ranks
        COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:${name}_mpi_tests>
          --gtest_filter=$<IF:$<EQUAL:${ranks},1>,-*OnSeveralRanks*,*>)
      set_tests_properties(${name}.on_${ranks}_ranks PROPERTIES
        TIMEOUT 300 ENVIRONMENT "${mpi_environment}")
    endforeach()
  endif()
endfunction()

get_property(parts GLOBAL PROPERTY LOCKSTEP_PARTS)
foreach(part ${parts})
  add_test_program(${part} lockstep_${part})
endforeach()
target_link_libraries(models_tests PRIVATE lockstep_parallel)
add_library(fake_hub STATIC data/fake_hub.cpp)
target_link_libraries(fake_hub PRIVATE httplib::httplib fmt::fmt OpenSSL::Crypto)
target_link_libraries(data_tests PRIVATE fake_hub)
if(TARGET lockstep_arrow)
  add_dependencies(data_tests lockstep_arrow)
endif()

add_library(job_support STATIC jobs/job.cpp jobs/process.cpp)
target_link_libraries(job_support PUBLIC lockstep_data lockstep_checkpoint test_support)
target_compile_definitions(job_support PUBLIC
  LOCKSTEP_BINARY="$<TARGET_FILE:lockstep>" MPIEXEC="${MPIEXEC_EXECUTABLE}")

function(add_job_tests name)
  add_test_program(${name} job_support ${ARGN})
  add_dependencies(${name}_tests lockstep)
endfunction()

add_job_tests(jobs fake_hub)
target_sources(jobs_tests PRIVATE gpu/families_test.cpp simulated/simulated_job.cpp)
add_job_tests(stop_jobs)
add_job_tests(corpus_jobs)
add_job_tests(classifier_jobs)
add_job_tests(image_jobs lockstep_tasks)
add_job_tests(opennmt_jobs lockstep_train)
add_job_tests(report_jobs lockstep_report)
add_dependencies(report_jobs_tests lockstep_injectable)
add_subdirectory(trackers)
add_job_tests(faults)
add_subdirectory(faults)
add_job_tests(sweep_jobs)

# Built with or without CUDA, so that a kernel with no example in it is noticed.
file(GLOB checks CONFIGURE_DEPENDS gpu/*.cpp)
list(FILTER checks EXCLUDE REGEX "_test\\.cpp$")
add_executable(gpu_check ${checks} kernels/attention_twin.cpp kernels/values.cpp)
target_include_directories(gpu_check PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gpu_check PRIVATE lockstep_kernels)

add_subdirectory(simulated)
add_subdirectory(cluster)
add_subdirectory(manual)
add_subdirectory(package)
