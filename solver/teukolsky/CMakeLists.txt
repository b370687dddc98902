lockstep_library(teukolsky
  SOURCES adaptive_stepper.cpp case.cpp coefficients.cpp cost.cpp datasets.cpp evolution.cpp fine_rhs.cpp fused_rhs.cpp fused_stepper.cpp gates.cpp
          harmonics.cpp initial_data.cpp kerr.cpp modes.cpp odeint_stepper.cpp probes.cpp problem.cpp
          recording.cpp state_file.cpp warnings.cpp workload.cpp
          analysis/convergence.cpp analysis/ringdown.cpp analysis/tail.cpp analysis/waveform.cpp
          step/baseline_code.cpp step/gpu_code.cpp step/tiling.cpp
  CUDA_SOURCES kernels.cu step/device_cubic.cu step/device_scalar.cu step/device_spin.cu
  PUBLIC lockstep_io lockstep_odeint
  PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)

# The host copy of the GPU's tiles only serves tests, and takes several times as long to compile at -O3.
# The matrices of a fit are small, and the same holds.
set_source_files_properties(step/gpu_code.cpp analysis/ringdown.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
set_source_files_properties(step/baseline_code.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # the slowest goes alone
if(LOCKSTEP_X86)
  target_sources(lockstep_teukolsky PRIVATE step/avx512_code.cpp)
  set_source_files_properties(step/avx512_code.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()
