# The files that find_package(fusedstep) reads.
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/fusedstep")
configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/fusedstepConfig.cmake.in"
  "${PROJECT_BINARY_DIR}/package/fusedstepConfig.cmake" INSTALL_DESTINATION "${package_folder}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/fusedstepConfigVersion.cmake"
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package_folder}")
