# Run at each build: writes the commit of SOURCE as C++ to OUTPUT, if it has changed.
set(commit "")
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git describe --always --abbrev=40 --dirty --exclude=*
                  WORKING_DIRECTORY "${SOURCE}" OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include <fusedstep/suite/build_info.hpp>

const std::string_view fusedstep::suite::build::commit = "@commit@";
]])
