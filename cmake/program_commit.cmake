# Makes lockstep_program_commit, which tells a user's program the commit of the project that it was built in.

if(NOT TARGET lockstep_program_commit)
  set(lockstep_commit_file "${CMAKE_CURRENT_BINARY_DIR}/lockstep_program_commit.cpp")
  add_custom_target(lockstep_read_program_commit
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_SOURCE_DIR}" "-DOUTPUT=${lockstep_commit_file}"
            -P "${CMAKE_CURRENT_LIST_DIR}/build_info.cmake"
    BYPRODUCTS "${lockstep_commit_file}"
    COMMENT "Reading the commit of the program"
    VERBATIM)
  add_library(lockstep_program_commit STATIC EXCLUDE_FROM_ALL "${lockstep_commit_file}")
  set_target_properties(lockstep_program_commit PROPERTIES EXPORT_COMPILE_COMMANDS OFF POSITION_INDEPENDENT_CODE ON)
  add_dependencies(lockstep_program_commit lockstep_read_program_commit)
endif()
