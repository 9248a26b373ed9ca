# A library of its own, which needs none of the program's dependencies.
add_library(fusedstep_tune STATIC
  batch_search.cpp rate_search.cpp settings_search.cpp state_copy.cpp trial.cpp)
fusedstep_compile_options(fusedstep_tune)
fusedstep_lower_optimisation(fusedstep_tune -Og)
fusedstep_use_headers(fusedstep_tune PUBLIC suite)
target_link_libraries(fusedstep_tune PUBLIC fusedstep_comm)

fusedstep_publish_layer(tune FOLDER suite/tune
  HEADERS batch_search.hpp rate_search.hpp settings_search.hpp state_copy.hpp)
