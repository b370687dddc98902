set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

lockstep_program(lockstep-exchange SOURCES exchange.cpp LIBRARIES lockstep_bench nlohmann_json::nlohmann_json)
target_compile_options(lockstep-exchange PRIVATE -O0)  # the time goes into the library

if(LOCKSTEP_HAS_CUDA)
  lockstep_program(lockstep-planted SOURCES planted.cu LIBRARIES lockstep_cli)
  lockstep_program(lockstep-overhead
    SOURCES overhead.cu LIBRARIES lockstep_launch_cost lockstep_strategies benchmark::benchmark)
endif()
