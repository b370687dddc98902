lockstep_library(fusion
  SOURCES assembler.cpp boundaries.cpp describe.cpp disk_cache.cpp gpu_code.cpp held_elements.cpp host_tiles.cpp noise.cpp
          operation.cpp part_code.cpp parts.cpp pass_table.cpp point_call.cpp rehearsal.cpp schedule.cpp source.cpp
          suitable_code.cpp tile_loop.cpp tile_registers.cpp tiling.cpp tuner.cpp
  CUDA_SOURCES kernels.cu
  PUBLIC lockstep_core
  PRIVATE Boost::headers)
lockstep_always_optimise(lockstep_fusion)
target_compile_definitions(lockstep_fusion PRIVATE LOCKSTEP_TOOLKIT_PROGRAMS="${CUDAToolkit_BIN_DIR}")
add_subdirectory(captured)
