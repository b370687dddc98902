lockstep_library(adopt
  SOURCES adopted_program.cpp adopted_workload.cpp custom_workload.cpp defined_workload.cpp definition.cpp derived_state.cpp
          identity.cpp run.cpp step_loops.cpp step_sources.cpp
          recorded/element_guess.cpp recorded/program_recording.cpp recorded/recorded_code.cpp recorded/recording_file.cpp
          recorded/relocation.cpp recorded/step_plans.cpp recorded/workload.cpp
  CUDA_SOURCES recorded/arena.cpp recorded/loaded_window.cpp
  PUBLIC lockstep_capture lockstep_io
  PRIVATE nlohmann_json::nlohmann_json)
if(NOT LOCKSTEP_HAS_CUDA)
  target_sources(lockstep_adopt PRIVATE recorded/no_cuda.cpp)
endif()
