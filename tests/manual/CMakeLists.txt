# A test for each page whose commands are run.
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/docs/jobs/*.md ${PROJECT_SOURCE_DIR}/docs/from-*.md)
foreach(page README.md docs/text-classification.md ${pages})
  get_filename_component(name ${page} NAME_WE)
  add_test(NAME manual.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_page.sh
    $<TARGET_FILE_DIR:lockstep> ${PROJECT_SOURCE_DIR}/${page})
  set_tests_properties(manual.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${mpi_environment}")
endforeach()
add_test(NAME manual.links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/links_test.sh)
