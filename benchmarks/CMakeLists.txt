set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(lockstep-planted planted.cpp)
target_link_libraries(lockstep-planted PRIVATE lockstep_cli)
lockstep_warnings(lockstep-planted)

if(LOCKSTEP_HAS_CUDA)
  add_executable(lockstep-overhead overhead.cu)
  target_link_libraries(lockstep-overhead PRIVATE lockstep_launch_cost lockstep_strategies benchmark::benchmark)
  lockstep_warnings(lockstep-overhead)
endif()
