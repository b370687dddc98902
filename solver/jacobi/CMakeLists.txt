lockstep_library(jacobi SOURCES solve.cpp workload.cpp CUDA_SOURCES kernels.cu PUBLIC lockstep_solver)
