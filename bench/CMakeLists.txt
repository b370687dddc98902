lockstep_library(bench
  SOURCES auto.cpp ceilings.cpp compare.cpp graph_costs.cpp results.cpp results_file.cpp statistics.cpp timing.cpp trial.cpp
          profile/export_table.cpp profile/findings.cpp profile/findings_file.cpp profile/nsys.cpp profile/traced_run.cpp
          report/pictures.cpp report/report.cpp
  CUDA_SOURCES kernels.cu
  PUBLIC lockstep_verify
  PRIVATE benchmark::benchmark Boost::headers nlohmann_json::nlohmann_json)
# What is timed lies in other folders, but for the ceilings.
target_compile_options(lockstep_bench PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)
set_source_files_properties(ceilings.cpp PROPERTIES COMPILE_OPTIONS -O3)
