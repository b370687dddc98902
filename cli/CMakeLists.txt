lockstep_library(cli
  SOURCES bench.cpp case_options.cpp checks.cpp cli.cpp compare.cpp explain.cpp gate.cpp graph.cpp list.cpp profile.cpp
          progress.cpp record.cpp record_options.cpp report.cpp reports.cpp run.cpp sweep.cpp verdict_options.cpp verify.cpp
  PUBLIC lockstep_bench lockstep_adopt lockstep_run
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

lockstep_library(built_in_cli
  SOURCES built_in/analyze.cpp built_in/export.cpp built_in/program.cpp built_in/recorder.cpp
  PUBLIC lockstep_cli lockstep_built_in
  PRIVATE nlohmann_json::nlohmann_json)

if(TARGET lockstep_recorder)
  get_target_property(folder lockstep_recorder BINARY_DIR)
  set(recorder "${folder}/liblockstep_recorder.so")
  add_dependencies(lockstep_built_in_cli lockstep_recorder)
  set_source_files_properties(built_in/recorder.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS "${recorder}"
    COMPILE_DEFINITIONS LOCKSTEP_RECORDER="${recorder}")
endif()

# Nothing here is hot, and parsers are slow to optimise.
foreach(target lockstep_cli lockstep_built_in_cli)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

lockstep_program(lockstep SOURCES built_in/main.cpp LIBRARIES lockstep_api)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
