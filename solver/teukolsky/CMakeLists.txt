lockstep_library(teukolsky
  SOURCES workload.cpp
          analysis/accuracy.cpp analysis/convergence.cpp analysis/ringdown.cpp analysis/tail.cpp
          analysis/truncation.cpp analysis/waveform.cpp
          kernels/step/baseline_code.cpp kernels/step/gpu_code.cpp
          kernels/step/chains.cpp kernels/step/tiles.cpp kernels/step/tiling.cpp
          output/csv.cpp output/layout.cpp output/probes.cpp output/sampling.cpp output/state_file.cpp output/storage.cpp
          physics/case.cpp physics/case_keys.cpp physics/coefficients.cpp physics/harmonics.cpp physics/initial_data.cpp
          physics/kerr.cpp physics/modes.cpp physics/problem.cpp physics/reduced.cpp physics/warnings.cpp
          stepping/adaptive_stepper.cpp stepping/cost.cpp stepping/device_control.cpp stepping/evolution.cpp
          stepping/fine_rhs.cpp stepping/host_control.cpp
          stepping/fused_rhs.cpp stepping/fused_stepper.cpp stepping/odeint_stepper.cpp
  CUDA_SOURCES kernels/attempt_kernels.cu kernels/kernels.cu kernels/step/device_cubic.cu kernels/step/device_general.cu
               kernels/step/device_scalar.cu kernels/step/device_spin.cu
  PUBLIC lockstep_io lockstep_odeint lockstep_resources
  PRIVATE Eigen3::Eigen)
lockstep_fuse(lockstep_teukolsky)

# The host copy of the GPU's tiles only serves tests, and takes several times as long to compile at -O3.
# The matrices of a fit are small, and the same holds.
set_source_files_properties(kernels/step/gpu_code.cpp analysis/ringdown.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
set_source_files_properties(kernels/step/baseline_code.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # the slowest goes alone
if(LOCKSTEP_X86)
  target_sources(lockstep_teukolsky PRIVATE kernels/step/avx512_code.cpp)
  set_source_files_properties(kernels/step/avx512_code.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()

# The step kernel is inlined into a few huge functions. UBSan would take a quarter of an hour over them, so they get
# only AddressSanitizer, whose checks become calls. That makes a step some thirty times slower, so the widest vectors of
# this CPU, which every long run uses, get none. The tests of identical bits run the other copies too.
if(LOCKSTEP_SANITIZE)
  set(checked kernels/step/gpu_code.cpp)
  set(unchecked kernels/step/avx512_code.cpp)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
  if(has_avx512)
    list(APPEND checked kernels/step/baseline_code.cpp)
  else()
    list(APPEND unchecked kernels/step/baseline_code.cpp)
  endif()
  set_property(SOURCE ${checked} APPEND PROPERTY
    COMPILE_OPTIONS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope -U_GLIBCXX_ASSERTIONS
                    --param=asan-instrumentation-with-call-threshold=0)
  set_property(SOURCE ${unchecked} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -O2)
endif()
