# TensorBoard's and wandb's own code reads what the binary wrote. Each class is one test.
function(add_tracker_tests file)
  foreach(class ${ARGN})
    add_test(NAME trackers.${class}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh $<TARGET_FILE:lockstep> ${file} ${class})
    set_tests_properties(trackers.${class} PROPERTIES
      TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "${mpi_environment}")
  endforeach()
endfunction()

add_tracker_tests(tensorboard_test.py EventFiles)
add_tracker_tests(wandb_test.py RunFiles Uploads Agent)
