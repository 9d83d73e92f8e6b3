# The parts compiled again under the sanitizers, without the GPU back end, and tests of them.

# add_sanitized_parts(NAME FLAGS flags... PARTS parts...): lists their libraries in NAME_objects.
function(add_sanitized_parts name)
  cmake_parse_arguments(library "" "" "FLAGS;PARTS" ${ARGN})
  set(objects)
  foreach(part ${library_PARTS})
    file(GLOB sources CONFIGURE_DEPENDS src/${part}/*.cpp src/${part}/no_cuda/*.cpp)
    get_target_property(libraries lockstep_${part} LINK_LIBRARIES)
    list(FILTER libraries EXCLUDE REGEX "^lockstep_|lockstep::cuda")
    add_library(${name}_${part} OBJECT ${sources})
    set_target_properties(${name}_${part} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${name}_${part} PUBLIC include)
    target_link_libraries(${name}_${part} PUBLIC ${libraries} fmt::fmt nlohmann_json::nlohmann_json)
    # Only loops need optimizing, which makes compiling several times slower.
    set(level -O0)
    if(part MATCHES "kernels|device")
      set(level -O1)
    endif()
    target_compile_options(${name}_${part} PRIVATE ${library_FLAGS} ${level} -g1 -Wno-error)
    # These checks take a third of the compiler's time, and find faults only where bytes are cast.
    if(NOT part MATCHES "^(base|checkpoint|comm|data|device|image|kernels|nn)$")
      target_compile_options(${name}_${part} PRIVATE -fno-sanitize=alignment,null,pointer-overflow)
    endif()
    list(APPEND objects ${name}_${part})
  endforeach()
  set(${name}_objects ${objects} PARENT_SCOPE)
endfunction()

function(add_sanitized_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "${mpi_environment};${sanitizer_environment}"
    FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

set(sanitizer_environment
  ASAN_OPTIONS=quarantine_size_mb=16:allocator_may_return_null=1
  UBSAN_OPTIONS=print_stacktrace=1
  TSAN_OPTIONS=halt_on_error=1)

# Addresses and undefined behaviour. The tests' own objects are linked again as they are.
get_property(parts GLOBAL PROPERTY LOCKSTEP_PARTS)
set(address_flags -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
add_sanitized_parts(address_checked PARTS ${parts} FLAGS ${address_flags})
add_library(address_checked SHARED)
target_link_libraries(address_checked PUBLIC ${address_checked_objects})
target_link_options(address_checked PUBLIC ${address_flags})
# Or a program's own plain copies of inline functions would take the place of the checked ones.
target_link_options(address_checked PRIVATE LINKER:-Bsymbolic-functions)
function(add_address_checked program)
  add_executable(${program}_checked $<TARGET_OBJECTS:${program}>)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  list(FILTER libraries EXCLUDE REGEX "^lockstep_")
  target_link_libraries(${program}_checked PRIVATE address_checked ${libraries})
endfunction()
foreach(part ${parts})
  if(TARGET ${part}_tests)
    add_address_checked(${part}_tests)
    add_sanitized_test(address.${part} ${part}_tests_checked --gtest_filter=-*Gpu*)
  endif()
  if(TARGET ${part}_mpi_tests)
    add_address_checked(${part}_mpi_tests)
    # Open MPI leaves memory of its own behind, from modules that it has unloaded by then.
    add_sanitized_test(address.${part}_on_2_ranks ${CMAKE_COMMAND} -E env LSAN_OPTIONS=detect_leaks=0
      ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:${part}_mpi_tests_checked> --gtest_filter=-*Gpu*)
  endif()
endforeach()

# Races, in the parts that start threads. This sanitizer must see the tests' own locks and atomics too.
add_sanitized_parts(thread_checked FLAGS -fsanitize=thread PARTS base comm checkpoint report)
add_executable(thread_tests tests/support/files.cpp
  tests/comm/watchdog_test.cpp tests/checkpoint/snapshot_writer_test.cpp tests/report/sinks_test.cpp)
target_compile_options(thread_tests PRIVATE -fsanitize=thread -O0 -g1)
target_include_directories(thread_tests PRIVATE tests)
target_compile_definitions(thread_tests PRIVATE LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(thread_tests PRIVATE -fsanitize=thread)
target_link_libraries(thread_tests PRIVATE ${thread_checked_objects} lockstep_data lockstep_text
  GTest::gmock_main ${RAPIDCHECK_LIBRARY})
add_sanitized_test(thread.watchdog_and_writers thread_tests)
