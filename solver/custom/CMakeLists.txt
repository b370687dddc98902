lockstep_library(custom
  SOURCES adopted_program.cpp adopted_workload.cpp custom_workload.cpp defined_workload.cpp definition.cpp
          launch_operations.cpp repetition.cpp run.cpp workload.cpp
  PUBLIC lockstep_io)
