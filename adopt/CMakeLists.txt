lockstep_library(adopt
  SOURCES adopted_program.cpp adopted_workload.cpp custom_workload.cpp defined_workload.cpp definition.cpp identity.cpp run.cpp
  PUBLIC lockstep_capture lockstep_io)
