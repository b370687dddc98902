lockstep_library(cli
  SOURCES built_in/analyze.cpp bench.cpp cases.cpp cli.cpp compare.cpp built_in/export.cpp failure.cpp graph.cpp invocation.cpp built_in/launch_costs.cpp list.cpp
          profile.cpp progress.cpp report.cpp run.cpp sweep.cpp ../run/sweep_index.cpp ../bench/report/table.cpp verification.cpp verify.cpp
          ../run/ranks/follower.cpp ../run/ranks/launch.cpp ../run/ranks/leader.cpp ../run/ranks/team.cpp
  PUBLIC lockstep_bench lockstep_strategies
         lockstep_custom lockstep_jacobi lockstep_launch_cost lockstep_mlp lockstep_rk4 lockstep_sector_svd lockstep_teukolsky
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and parsers are slow to optimise.
target_compile_options(lockstep_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_cli)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
lockstep_warnings(lockstep)
