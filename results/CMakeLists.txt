fusedstep_add_layer(results
  files.cpp json_node.cpp json_read.cpp json_write.cpp report.cpp table.cpp)
target_link_libraries(fusedstep_results PUBLIC Boost::json fmt::fmt)
install(FILES report.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/fusedstep")
