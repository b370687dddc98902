# Writes a definition of core/support/build_info.hpp: with VERSION and COMPILER that of build_info(), and without them
# that of program_commit(). It runs at each build, so that the commit is current, and touches OUTPUT only when that
# changes. Needs ROOT and OUTPUT.

# A copy of Lockstep inside another repository does not have that repository's commit.
set(commit "")
if(EXISTS "${ROOT}/.git" OR NOT VERSION)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    WORKING_DIRECTORY "${ROOT}" OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()

if(VERSION)
  file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include <lockstep/core/support/build_info.hpp>

lockstep::BuildInfo lockstep::build_info() { return {"@VERSION@", "@commit@", "@COMPILER@"}; }
]])
else()
  file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
namespace lockstep {
const char* program_commit();
const char* program_commit() { return "@commit@"; }
}
]])
endif()
