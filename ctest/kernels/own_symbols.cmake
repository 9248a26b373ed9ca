# Fails if the objects of one instruction set define a function that another object might define
# too: the linker could then give the AVX-512 copy to a processor that lacks it.
execute_process(COMMAND "${NM}" --defined-only --extern-only ${OBJECTS}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(TOLOWER "${listing}" listing)
string(REGEX MATCHALL " [tw] [^\n]+" functions "${listing}")
if(NOT functions)
  message(FATAL_ERROR "found no functions in ${OBJECTS}")
endif()
list(FILTER functions EXCLUDE REGEX "${TAG}|__clang_call_terminate")
if(functions)
  list(JOIN functions "\n" functions)
  message(FATAL_ERROR "these lack the tag ${TAG}:\n${functions}")
endif()
