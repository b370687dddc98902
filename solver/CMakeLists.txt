file(GLOB resources RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS
  ../cases/*.toml ../cases/physics/*.toml ../profiles/hashes.json */reference/*.toml */reference/*.csv)
list(TRANSFORM resources PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE resource_paths)
add_custom_command(OUTPUT resources.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${resources}" -DOUTPUT=resources.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/resources.cmake"
  DEPENDS ${resource_paths} ../cmake/resources.cmake
  COMMENT "Embedding the built-in cases"
  VERBATIM)
lockstep_library(resources SOURCES "${CMAKE_CURRENT_BINARY_DIR}/resources.cpp")
set_target_properties(lockstep_resources PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # it is not linted

lockstep_library(solver SOURCES replay.cpp simple_case.cpp PUBLIC lockstep_io)

add_subdirectory(hyperboloidal)
add_subdirectory(jacobi)
add_subdirectory(launch_cost)
add_subdirectory(mlp)
add_subdirectory(odeint)
add_subdirectory(rk4)
add_subdirectory(sector_svd)
add_subdirectory(teukolsky)

lockstep_library(built_in
  SOURCES built_in.cpp
  PUBLIC lockstep_hyperboloidal lockstep_jacobi lockstep_launch_cost lockstep_mlp lockstep_rk4 lockstep_sector_svd
         lockstep_teukolsky)

foreach(target lockstep_hyperboloidal lockstep_jacobi lockstep_odeint lockstep_teukolsky)
  lockstep_always_optimise(${target})
endforeach()
