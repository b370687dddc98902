lockstep_library(verify
  SOURCES audit.cpp check.cpp code_reading.cpp coverage.cpp first_plan.cpp hash_file.cpp locate.cpp own_result.cpp
          recorded_faults.cpp reference.cpp scatter.cpp suite.cpp verdict.cpp verify.cpp whole_run.cpp
          audit/block_by_block.cpp audit/block_trial.cpp audit/code.cpp
          audit/dependent_launches.cpp audit/footprints.cpp audit/frozen_time.cpp
          audit/isolation.cpp audit/orders.cpp audit/pair_trial.cpp audit/races.cpp audit/ranges.cpp
          audit/scratch.cpp audit/stepper.cpp audit/values.cpp audit/write_sets.cpp audit/write_trial.cpp
  CUDA_SOURCES audit/kernels.cu
  PUBLIC lockstep_capture lockstep_strategies
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
