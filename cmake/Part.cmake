# lockstep_part(NAME [USES parts...] [PUBLIC libs...] [PRIVATE libs...] [GPU libs...])
# One library from src/NAME, plus src/NAME/cuda when there is CUDA and src/NAME/no_cuda otherwise.
function(lockstep_part name)
  cmake_parse_arguments(part "" "" "USES;PUBLIC;PRIVATE;GPU" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  if(LOCKSTEP_HAS_CUDA)
    set(back_end ${folder}/cuda)
    list(APPEND part_PRIVATE ${part_GPU})
  else()
    set(back_end ${folder}/no_cuda)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${back_end}/*.cpp ${back_end}/*.cu)
  if(NOT sources) # BOOTSTRAP
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "") # BOOTSTRAP
    set(sources ${PROJECT_BINARY_DIR}/empty.cpp) # BOOTSTRAP
  endif() # BOOTSTRAP
  add_library(lockstep_${name} STATIC ${sources})
  target_include_directories(lockstep_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM part_USES PREPEND lockstep_)
  target_link_libraries(lockstep_${name} PUBLIC ${part_USES} ${part_PUBLIC} PRIVATE ${part_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY LOCKSTEP_PARTS ${name})
endfunction()
