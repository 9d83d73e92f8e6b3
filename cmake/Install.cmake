# What `cmake --install` and CPack put where. Nothing installed names the prefix, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(share ${CMAKE_INSTALL_DATADIR}/lockstep)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

# A compute node then finds the libraries of modules that its job has not loaded.
set_target_properties(lockstep PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS lockstep)
install(DIRECTORY jobs inputs DESTINATION ${share} USE_SOURCE_PERMISSIONS
  PATTERN quickstart.sh EXCLUDE)
file(RELATIVE_PATH launch_script ${CMAKE_INSTALL_FULL_BINDIR}
  ${CMAKE_INSTALL_FULL_DATADIR}/lockstep/jobs/lockstep-launch)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/packaging)
file(CREATE_LINK ${launch_script} ${PROJECT_BINARY_DIR}/packaging/lockstep-launch SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/packaging/lockstep-launch TYPE BIN)

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES ${packaging}/completion.bash RENAME lockstep
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${packaging}/modulefile RENAME ${PROJECT_VERSION}
  DESTINATION ${CMAKE_INSTALL_DATADIR}/modulefiles/lockstep)
install(CODE "execute_process(COMMAND \"${packaging}/man_page.sh\" \"$<TARGET_FILE:lockstep>\"
  OUTPUT_FILE \"${PROJECT_BINARY_DIR}/packaging/lockstep.1\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${PROJECT_BINARY_DIR}/packaging/lockstep.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# lockstep::lockstep is every part, and lockstep::PART is one.
get_property(parts GLOBAL PROPERTY LOCKSTEP_PARTS)
foreach(part ${parts})
  set_target_properties(lockstep_${part} PROPERTIES EXPORT_NAME ${part})
  target_compile_features(lockstep_${part} INTERFACE cxx_std_20)
endforeach()
list(TRANSFORM parts PREPEND lockstep_)
add_library(lockstep_library INTERFACE)
add_library(lockstep::lockstep ALIAS lockstep_library)
set_target_properties(lockstep_library PROPERTIES EXPORT_NAME lockstep)
target_link_libraries(lockstep_library INTERFACE ${parts})
install(TARGETS lockstep_library ${parts} EXPORT lockstep
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/lockstep TYPE INCLUDE)
install(EXPORT lockstep NAMESPACE lockstep:: FILE Targets.cmake DESTINATION ${config})
configure_file(${packaging}/lockstep-config.cmake.in packaging/lockstep-config.cmake @ONLY)
write_basic_package_version_file(packaging/lockstep-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/packaging/lockstep-config.cmake
  ${PROJECT_BINARY_DIR}/packaging/lockstep-config-version.cmake DESTINATION ${config})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Fine-tunes neural networks on clusters")
set(CPACK_PACKAGE_DESCRIPTION "It takes Trainer's flags, DeepSpeed's configs and the Hub's models.")
set(CPACK_PACKAGE_CONTACT "The Lockstep maintainers")
set(CPACK_PACKAGE_VENDOR "")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, procps, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build[^/]*|out|peers|[.]git)/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
