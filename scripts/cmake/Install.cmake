# What is installed beside the targets, and the packages that CPack makes of it all.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/fusedstep")
configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/fusedstepConfig.cmake.in"
  "${PROJECT_BINARY_DIR}/package/fusedstepConfig.cmake" INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/fusedstepConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package_folder}")

if(FUSEDSTEP_BUILD_PROGRAM)
  # The job scripts look in bin/../share/fusedstep, of an installed copy and of the build alike.
  cmake_path(SET scripts_folder NORMALIZE "${CMAKE_INSTALL_BINDIR}/../share/fusedstep")
  install(FILES scripts/slurm/fusedstep-job.sh DESTINATION "${CMAKE_INSTALL_BINDIR}")
  install(DIRECTORY scripts/slurm DESTINATION "${scripts_folder}" PATTERN fusedstep-job.sh EXCLUDE)
  install(PROGRAMS scripts/nightly DESTINATION "${scripts_folder}")
  install(FILES scripts/lib/common.sh scripts/lib/turns.sh DESTINATION "${scripts_folder}/lib")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/scripts" "${PROJECT_BINARY_DIR}/share/fusedstep" SYMBOLIC)
  configure_file(scripts/slurm/fusedstep-job.sh bin/fusedstep-job.sh COPYONLY)
  install(FILES scripts/reframe_checks.py DESTINATION "${scripts_folder}")
  install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/fusedstep")
  install(FILES README.md DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/fusedstep")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_PACKAGE_FILE_NAME "fusedstep-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
