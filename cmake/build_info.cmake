# Writes the definition of core/support/build_info.hpp. It runs at each build, so that the commit is current, and
# touches OUTPUT only when that changes. Needs ROOT, OUTPUT, VERSION and COMPILER.

set(commit "")
if(EXISTS "${ROOT}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    WORKING_DIRECTORY "${ROOT}" OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()

file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include <lockstep/core/support/build_info.hpp>

lockstep::BuildInfo lockstep::build_info() { return {"@VERSION@", "@commit@", "@COMPILER@"}; }
]])
