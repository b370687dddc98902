lockstep_library(launch_cost SOURCES workload.cpp CUDA_SOURCES kernels.cu PUBLIC lockstep_solver)
