set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

lockstep_program(lockstep-exchange SOURCES exchange.cpp LIBRARIES lockstep_api nlohmann_json::nlohmann_json)
target_compile_options(lockstep-exchange PRIVATE -O0)  # the time goes into the library

if(LOCKSTEP_HAS_CUDA)
  lockstep_program(lockstep-checks SOURCES checks.cu LIBRARIES lockstep_harness)
  lockstep_program(lockstep-planted SOURCES planted.cu LIBRARIES lockstep_harness)
  lockstep_program(lockstep-reading SOURCES reading.cu LIBRARIES lockstep_harness)
  lockstep_embed_ptx(lockstep-reading)
  lockstep_program(lockstep-fusion SOURCES fusion.cu LIBRARIES lockstep_api)
  target_include_directories(lockstep-fusion PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  lockstep_fuse(lockstep-fusion)

  # It stands for a user's program, so it has nvcc's default arithmetic and nothing of Lockstep.
  add_executable(lockstep-solvers
    solvers/atmosphere.cu solvers/burgers.cu solvers/cg.cu solvers/hydro.cu solvers/main.cu solvers/maxwell.cu
    solvers/rk4.cu solvers/spinodal.cu)
  set_target_properties(lockstep-solvers PROPERTIES UNITY_BUILD OFF)
  target_compile_features(lockstep-solvers PRIVATE cuda_std_17)
  lockstep_embed_ptx(lockstep-solvers)
  lockstep_warnings(lockstep-solvers)
endif()

# It has the flags of the examples that it times, and not Lockstep's.
include("${PROJECT_SOURCE_DIR}/examples/toolkit.cmake")
missing_cuda_libraries(missing cublas cusparse cufft)
if(LOCKSTEP_HAS_CUDA AND NOT missing)
  add_executable(lockstep-adoption adoption.cu)
  target_include_directories(lockstep-adoption PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  target_link_libraries(lockstep-adoption PRIVATE lockstep::harness CUDA::cublas CUDA::cusparse CUDA::cufft)
  lockstep_warnings(lockstep-adoption)
  lockstep_sanitize(lockstep-adoption)
endif()
