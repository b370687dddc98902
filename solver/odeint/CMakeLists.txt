lockstep_library(odeint
  SOURCES controlled_dopri5.cpp dopri5.cpp recorder.cpp
  CUDA_SOURCES kernels.cu
  PUBLIC lockstep_core Boost::headers)
lockstep_fuse(lockstep_odeint)
