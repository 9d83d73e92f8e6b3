# Shell scripts, each given the folder of the binary. All but the first need root; see lab.sh.
foreach(name launcher hosts slurm whole_jobs pbs)
  add_test(NAME cluster.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh $<TARGET_FILE_DIR:lockstep>)
  set_tests_properties(cluster.${name} PROPERTIES
    TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT "${mpi_environment}")
endforeach()
