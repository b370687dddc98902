lockstep_library(custom SOURCES definition.cpp run.cpp workload.cpp PUBLIC lockstep_io)
