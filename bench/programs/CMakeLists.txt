set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(lockstep-planted planted.cpp)
target_link_libraries(lockstep-planted PRIVATE lockstep_cli)
lockstep_warnings(lockstep-planted)

add_executable(lockstep-exchange exchange.cpp)
target_link_libraries(lockstep-exchange PRIVATE lockstep_bench lockstep_strategies nlohmann_json::nlohmann_json)
target_compile_options(lockstep-exchange PRIVATE -O0)  # the time goes into the library
lockstep_warnings(lockstep-exchange)

if(LOCKSTEP_HAS_CUDA)
  add_executable(lockstep-overhead overhead.cu)
  target_link_libraries(lockstep-overhead PRIVATE lockstep_launch_cost lockstep_strategies benchmark::benchmark)
  lockstep_warnings(lockstep-overhead)
endif()
