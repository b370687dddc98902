lockstep_library(run
  SOURCES checkpoint_file.cpp early_state.cpp failure.cpp recorder.cpp resume.cpp state_watch.cpp stop_signals.cpp sweep.cpp
          sweep_index.cpp ranks/follower.cpp ranks/leader.cpp ranks/team.cpp
  PUBLIC lockstep_io lockstep_verify
  PRIVATE nlohmann_json::nlohmann_json)
# What takes time lies in other folders.
target_compile_options(lockstep_run PRIVATE $<$<CONFIG:Release>:-O1>)
