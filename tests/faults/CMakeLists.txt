# The product's own objects, linked again with the injector. Its fault_point() takes the place of
# the empty one in lockstep_base.
add_executable(lockstep_injectable $<TARGET_OBJECTS:lockstep> injector/injector.cpp injector/disk.cpp)
get_target_property(libraries lockstep LINK_LIBRARIES)
target_link_libraries(lockstep_injectable PRIVATE ${libraries} MPI::MPI_C)
target_link_options(lockstep_injectable PRIVATE
  LINKER:--wrap=pwrite,--wrap=fsync,--wrap=close,--wrap=MPI_File_write_at
  LINKER:--export-dynamic-symbol=sched_yield)
add_dependencies(faults_tests lockstep_injectable)
