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

fusedstep_add_layer(results
  "${assets}"
  advice.cpp
  advice_table.cpp
  columns.cpp
  comm_table.cpp
  export/benchmark_json.cpp
  export/csv.cpp
  files.cpp
  fleet/fleet_report.cpp
  fleet/host_list.cpp
  fleet/judge.cpp
  fleet/ledger.cpp
  gate/baseline.cpp
  gate/comparison.cpp
  gate/comparison_output.cpp
  gate/comparison_words.cpp
  gate/estimate.cpp
  gate/judge_speed.cpp
  gate/pairing.cpp
  history/history.cpp
  history/history_output.cpp
  link_model.cpp
  markup.cpp
  outputs.cpp
  page/change_topics.cpp
  page/chart.cpp
  page/compose.cpp
  page/fleet_topic.cpp
  page/page.cpp
  page/scaling_topic.cpp
  page/search_topic.cpp
  page/speed_topics.cpp
  page/training_topic.cpp
  scratch.cpp
  searches.cpp
  store/launches.cpp
  store/matching.cpp
  store/report_files.cpp
  store/shared_launches.cpp
  store/split_launches.cpp
  summary.cpp
  sweep/merge.cpp
  sweep/scaling.cpp
  sweep/scaling_table.cpp
  table.cpp
  trace.cpp
  train_table.cpp
  units.cpp
  words.cpp)
fusedstep_compile_quickly(fusedstep_results)

# These work through thousands of reports.
add_library(fusedstep_results_loops OBJECT
  history/levels.cpp
  json_node.cpp
  json_read.cpp
  json_write.cpp
  redact.cpp
  report.cpp
  store/facts.cpp
  store/reading.cpp)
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
