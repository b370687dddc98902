lockstep_library(fusion
  SOURCES blame.cpp boundaries.cpp compiler.cpp describe.cpp disk_cache.cpp gpu_code.cpp host_tiles.cpp operation.cpp
          parts.cpp ptx_facts.cpp rehearsal.cpp schedule.cpp source.cpp step_function.cpp tiling.cpp tuner.cpp
          noise.cpp
  CUDA_SOURCES kernels.cu
  PUBLIC lockstep_core
  PRIVATE Boost::headers)
add_subdirectory(captured)

# NVRTC and nvJitLink are loaded when they are first needed. The runtime can load their code from CUDA 12.8 on.
# They must be those of nvcc's own toolkit: an older nvJitLink cannot read its IR.
set(toolkit no_toolkit.cpp)
if(LOCKSTEP_HAS_CUDA AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  find_library(LOCKSTEP_NVRTC_LIBRARY nvrtc HINTS ${LOCKSTEP_TOOLKIT_LIBRARY_DIRS})
  find_library(LOCKSTEP_NVJITLINK_LIBRARY nvJitLink HINTS ${LOCKSTEP_TOOLKIT_LIBRARY_DIRS})
  find_path(LOCKSTEP_NVRTC_INCLUDE_DIR nvrtc.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  find_path(LOCKSTEP_NVJITLINK_INCLUDE_DIR nvJitLink.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(LOCKSTEP_NVRTC_LIBRARY AND LOCKSTEP_NVJITLINK_LIBRARY AND LOCKSTEP_NVRTC_INCLUDE_DIR AND LOCKSTEP_NVJITLINK_INCLUDE_DIR)
    set(toolkit toolkit.cpp)
    target_include_directories(lockstep_fusion SYSTEM PRIVATE "${LOCKSTEP_NVRTC_INCLUDE_DIR}" "${LOCKSTEP_NVJITLINK_INCLUDE_DIR}")
    lockstep_loads(lockstep_fusion LOCKSTEP_NVRTC "${LOCKSTEP_NVRTC_LIBRARY}")
    lockstep_loads(lockstep_fusion LOCKSTEP_NVJITLINK "${LOCKSTEP_NVJITLINK_LIBRARY}")
  else()
    message(WARNING "fused-jit is left out, since the toolkit of ${CMAKE_CUDA_COMPILER} lacks NVRTC or nvJitLink")
  endif()
endif()
target_sources(lockstep_fusion PRIVATE ${toolkit})
