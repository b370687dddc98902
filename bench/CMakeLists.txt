lockstep_library(bench
  SOURCES gate/checksums.cpp gate/compare.cpp gate/explain.cpp gate/gate.cpp gate/live_pair.cpp gate/protocol.cpp gate/recorded_runs.cpp
          gate/recordings.cpp gate/sequential.cpp gate/side.cpp gate/verdict.cpp gate/whole_runs.cpp gate/windows.cpp gate/worker.cpp
          profile/export_table.cpp profile/findings.cpp profile/findings_file.cpp profile/nsys.cpp
          profile/trace_folder.cpp profile/traced_run.cpp
          report/advice.cpp report/changes.cpp report/chart.cpp report/explanation.cpp report/explanation_picture.cpp
          report/explanation_text.cpp report/pictures.cpp report/report.cpp report/summary.cpp report/table.cpp
          report/step_advice.cpp report/verification.cpp
          timing/ceilings.cpp timing/checked_choice.cpp timing/choice.cpp timing/graph_costs.cpp timing/grouped_rows.cpp
          timing/replay_costs.cpp timing/results.cpp timing/results_file.cpp timing/statistics.cpp timing/suite.cpp timing/timing.cpp
          timing/trial.cpp
  CUDA_SOURCES timing/kernels.cu
  PUBLIC lockstep_io lockstep_verify
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
# What is timed lies in other folders, but for the ceilings.
target_compile_options(lockstep_bench PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)
set_source_files_properties(timing/ceilings.cpp PROPERTIES COMPILE_OPTIONS -O3)
