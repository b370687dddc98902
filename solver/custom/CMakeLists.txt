lockstep_library(custom SOURCES definition.cpp workload.cpp PUBLIC lockstep_solver)
