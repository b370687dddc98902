lockstep_library(rk4 SOURCES workload.cpp CUDA_SOURCES kernels.cu PUBLIC lockstep_solver lockstep_odeint)
lockstep_fuse(lockstep_rk4)
