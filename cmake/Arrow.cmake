# Builds src/data/arrow, the module that reads Parquet and Arrow files, if Apache Arrow is found: by
# its CMake package, or else where cmake/get_arrow.sh puts it. No part links the module. It is loaded
# from lib/lockstep, beside the program's bin, so the parts are the same with and without it.
set(LOCKSTEP_ARROW_FOLDER ${PROJECT_SOURCE_DIR}/build/arrow CACHE PATH
  "What cmake/get_arrow.sh has made, for a system without Apache Arrow")
set(module_folder lib/lockstep)

if(LOCKSTEP_ARROW)
  # Not by the PATH: the Arrow of some conda Python there needs a newer C++ library than ours.
  find_package(Parquet CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH)
  file(GLOB wheel_libraries ${LOCKSTEP_ARROW_FOLDER}/lib/lib*.so.*)
endif()
if(TARGET Parquet::parquet_shared AND Parquet_VERSION VERSION_GREATER_EQUAL 19)
  set(arrow_libraries Parquet::parquet_shared Arrow::arrow_shared)
  message(STATUS "Parquet and Arrow files: Apache Arrow ${Parquet_VERSION}")
elseif(wheel_libraries)
  set(arrow_libraries ${wheel_libraries})
  message(STATUS "Parquet and Arrow files: Apache Arrow in ${LOCKSTEP_ARROW_FOLDER}")
else()
  if(LOCKSTEP_ARROW)
    message(WARNING "Apache Arrow 19 or later was not found, so Parquet and Arrow files will be "
      "refused. To add it, run cmake/get_arrow.sh and then CMake again.")
  endif()
  file(REMOVE ${PROJECT_BINARY_DIR}/${module_folder}/liblockstep_arrow.so)
  return()
endif()

add_library(lockstep_arrow MODULE src/data/arrow/module.cpp)
target_link_libraries(lockstep_arrow PRIVATE ${arrow_libraries})
target_compile_options(lockstep_arrow PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(lockstep_arrow PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder})
install(TARGETS lockstep_arrow LIBRARY DESTINATION ${module_folder})
# So that another project's program finds the module.
target_link_options(lockstep_data INTERFACE
  "$<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${module_folder}>")

if(arrow_libraries STREQUAL wheel_libraries)
  target_include_directories(lockstep_arrow SYSTEM PRIVATE ${LOCKSTEP_ARROW_FOLDER}/include)
  set_target_properties(lockstep_arrow PROPERTIES INSTALL_RPATH $ORIGIN)
  install(FILES ${wheel_libraries} DESTINATION ${module_folder})
  file(GLOB_RECURSE notices ${LOCKSTEP_ARROW_FOLDER}/pyarrow-*.dist-info/licenses/*)
  install(FILES ${notices} DESTINATION ${module_folder}/arrow-licences)
else()
  set_target_properties(lockstep_arrow PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
add_dependencies(lockstep lockstep_arrow)
