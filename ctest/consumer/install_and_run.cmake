# Installs the build in BUILD, then builds and runs the project in this folder against it.
set(work "${BUILD}/ctest/consumer work")
file(REMOVE_RECURSE "${work}")

execute_process(COMMAND "${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${work}/prefix"
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}" -B "${work}/build"
                        "-Dfusedstep_ROOT=${work}/prefix" "-DCMAKE_PREFIX_PATH=${PREFIXES}"
                        "-DCMAKE_CXX_COMPILER=${CXX}" "-DCMAKE_CXX_FLAGS=${FLAGS}"
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${CMAKE_COMMAND}" --build "${work}/build" --parallel 2
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${work}/build/consumer" COMMAND_ERROR_IS_FATAL ANY)
if(EXISTS "${BUILD}/bin/fusedstep")
  execute_process(COMMAND "${work}/prefix/bin/fusedstep" run --list COMMAND_ERROR_IS_FATAL ANY)
endif()
