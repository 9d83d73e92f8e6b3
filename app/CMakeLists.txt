file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lockstep ${sources})
target_link_libraries(lockstep PRIVATE lockstep_sweep lockstep_exporting lockstep_doctor CLI11::CLI11)
target_compile_definitions(lockstep PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/jobs/lockstep-launch
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lockstep-launch SYMBOLIC)
