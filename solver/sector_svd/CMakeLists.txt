lockstep_library(sector_svd SOURCES run.cpp sectors.cpp workload.cpp CUDA_SOURCES kernels.cu PUBLIC lockstep_solver)
