# A test that each header compiles alone. It builds a target of one-line files, so it repeats only what has changed.

set(header_patterns "")
foreach(folder adopt api bench capture cli core fusion io ptx run solver strategies tests/support verify)
  list(APPEND header_patterns "${PROJECT_SOURCE_DIR}/${folder}/*.hpp" "${PROJECT_SOURCE_DIR}/${folder}/*.cuh")
endforeach()
file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${header_patterns})
list(FILTER headers EXCLUDE REGEX "^capture/(injected/|cupti)")  # they need CUPTI, and the recorder's flags
if(NOT TARGET benchmark::benchmark)
  list(REMOVE_ITEM headers api/benchmark.hpp)
endif()

get_property(installed_headers GLOBAL PROPERTY LOCKSTEP_INSTALLED_HEADERS)
set(header_units "")
foreach(header IN LISTS headers)
  if(NOT LOCKSTEP_HAS_CUDA)
    file(STRINGS "${PROJECT_SOURCE_DIR}/${header}" needs_toolkit
      REGEX "^#include <(cuda_|cublas|cupti|lockstep/adopt/recorded/replay_driver|lockstep/api/embedded/own_loop|lockstep/capture/(forks|guarded_capture|nodes)|lockstep/core/cuda/(check|compat|driver|graph|launch|nodes|stream)\\.hpp)")
    if(needs_toolkit OR header MATCHES "\\.cuh$")
      continue()
    endif()
  endif()
  string(REGEX REPLACE "\\.hpp$" ".cpp" unit "${CMAKE_CURRENT_BINARY_DIR}/headers/${header}")
  string(REGEX REPLACE "\\.cuh$" ".cu" unit "${unit}")
  file(CONFIGURE OUTPUT "${unit}" CONTENT "#include <lockstep/${header}>\n")
  list(APPEND header_units "${unit}")
  if(header IN_LIST installed_headers)
    set_source_files_properties("${unit}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endif()
endforeach()

add_library(lockstep_headers_alone OBJECT EXCLUDE_FROM_ALL ${header_units})
target_link_libraries(lockstep_headers_alone PRIVATE lockstep_api lockstep_internals fmt::fmt HDF5::HDF5 nlohmann_json::nlohmann_json GTest::gtest)
# Parsing the standard library would be nearly all of the time. Only the installed headers go without this.
set(standard algorithm array atomic chrono cmath complex filesystem functional future map memory mutex optional random
  set span sstream string thread unordered_map variant vector)
list(TRANSFORM standard REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
target_precompile_headers(lockstep_headers_alone PRIVATE ${standard})
target_compile_options(lockstep_headers_alone PRIVATE -O0 $<$<COMPILE_LANGUAGE:CXX>:-g0 -Wno-psabi>)
set_target_properties(lockstep_headers_alone PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF OPTIMIZE_DEPENDENCIES ON)
add_test(NAME Sources.EachHeaderCompilesAlone
  COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}" --target lockstep_headers_alone)
# It uses every core.
set_tests_properties(Sources.EachHeaderCompilesAlone PROPERTIES RUN_SERIAL ON LABELS build)
