fusedstep_add_layer(results
  advice.cpp
  columns.cpp
  comm_table.cpp
  files.cpp
  json_node.cpp
  json_read.cpp
  json_write.cpp
  link_model.cpp
  report.cpp
  summary.cpp
  table.cpp
  trace.cpp
  train_table.cpp
  units.cpp)
target_link_libraries(fusedstep_results PUBLIC Boost::json fmt::fmt)
install(FILES report.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/fusedstep")
