lockstep_library(bench
  SOURCES timing/auto.cpp timing/ceilings.cpp gate/compare.cpp timing/graph_costs.cpp timing/results.cpp timing/results_file.cpp timing/statistics.cpp timing/timing.cpp timing/trial.cpp
          profile/export_table.cpp profile/findings.cpp profile/findings_file.cpp profile/nsys.cpp profile/traced_run.cpp
          report/pictures.cpp report/report.cpp
  CUDA_SOURCES timing/kernels.cu
  PUBLIC lockstep_verify
  PRIVATE benchmark::benchmark Boost::headers nlohmann_json::nlohmann_json)
# What is timed lies in other folders, but for the ceilings.
target_compile_options(lockstep_bench PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)
set_source_files_properties(timing/ceilings.cpp PROPERTIES COMPILE_OPTIONS -O3)
