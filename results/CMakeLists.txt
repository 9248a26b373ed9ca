set(assets "${CMAKE_CURRENT_BINARY_DIR}/generated/assets.cpp")
file(READ page/page.css style)
file(READ page/charts.js script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css page/charts.js)
if(CHARTJS_FILE)
  file(READ "${CHARTJS_FILE}" chart_library)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${CHARTJS_FILE}")
else()
  message(WARNING "Chart.js was not found, so pages will have no charts. Set CHARTJS_FILE.")
endif()
configure_file(page/assets.cpp.in "${assets}" @ONLY)

# These work through thousands of reports, so they are optimised more than the rest.
set(loop_sources
  history/change_points.cpp
  json_node.cpp
  json_read.cpp
  json_write.cpp
  redact.cpp
  report.cpp
  store/case_summary.cpp
  store/computation.cpp
  store/context_fields.cpp)
fusedstep_find_sources(sources *.cpp */*.cpp EXCEPT ${loop_sources})

fusedstep_add_layer(results "${assets}" ${sources})
fusedstep_compile_quickly(fusedstep_results)

add_library(fusedstep_results_loops OBJECT ${loop_sources})
fusedstep_compile_options(fusedstep_results_loops)
fusedstep_lower_optimisation(fusedstep_results_loops -O2)
fusedstep_use_headers(fusedstep_results_loops PRIVATE results)
target_link_libraries(fusedstep_results_loops PRIVATE Boost::json fmt::fmt PkgConfig::RE2)
target_include_directories(fusedstep_results_loops SYSTEM PRIVATE "${utfcpp_INCLUDE_DIR}")
target_sources(fusedstep_results PRIVATE $<TARGET_OBJECTS:fusedstep_results_loops>)

find_package(Threads REQUIRED)
target_link_libraries(fusedstep_results PUBLIC Boost::json fmt::fmt PkgConfig::RE2
                      PRIVATE CLI11::CLI11 Threads::Threads)
install(FILES report.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/fusedstep")
# To clang, libstdc++ 12's std::stable_sort calls something deprecated.
target_compile_options(fusedstep_results PUBLIC $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
