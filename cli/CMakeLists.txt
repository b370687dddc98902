lockstep_library(cli
  SOURCES analyze.cpp bench.cpp cases.cpp cli.cpp compare.cpp export.cpp failure.cpp graph.cpp invocation.cpp launch_costs.cpp list.cpp
          profile.cpp progress.cpp report.cpp run.cpp sweep.cpp sweep_index.cpp table.cpp verification.cpp verify.cpp
          split/follower.cpp split/launch.cpp split/leader.cpp split/team.cpp
  PUBLIC lockstep_bench lockstep_strategies
         lockstep_custom lockstep_jacobi lockstep_launch_cost lockstep_mlp lockstep_rk4 lockstep_sector_svd lockstep_teukolsky
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot, and parsers are slow to optimise.
target_compile_options(lockstep_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_cli)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
lockstep_warnings(lockstep)
