set(resources "${CMAKE_CURRENT_BINARY_DIR}/resources.cpp")
add_custom_target(lockstep_resources
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${resources}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P "${PROJECT_SOURCE_DIR}/cmake/resources.cmake"
  BYPRODUCTS "${resources}"
  COMMENT "Embedding the built-in cases"
  VERBATIM)

lockstep_library(core
  SOURCES buffer.cpp cuda/gpu_status.cpp ../bench/report/chart.cpp dot.cpp edges.cpp field.cpp support/host.cpp kernel.cpp plan.cpp support/sha256.cpp strategy.cpp support/text.cpp
          ranks/exchange.cpp ranks/placement.cpp ranks/ranks.cpp ranks/shares.cpp ranks/slab.cpp ranks/world.cpp "${resources}"
  CUDA_SOURCES cuda/check.cpp cuda/device.cpp cuda/device_memory.cpp cuda/graph.cpp cuda/kernels.cu
               cuda/capture.cpp cuda/launch.cpp cuda/loop_graph.cpp cuda/nodes.cpp cuda/nvtx.cpp cuda/pools.cpp cuda/stream.cpp
  PRIVATE Boost::headers OpenMP::OpenMP_CXX OpenSSL::Crypto ${CMAKE_DL_LIBS})
add_dependencies(lockstep_core lockstep_resources)
target_sources(lockstep_core PRIVATE support/cgroup.cpp)

if(LOCKSTEP_HAS_CUDA)
  target_link_libraries(lockstep_core PUBLIC CUDA::cudart_static)
else()
  target_sources(lockstep_core PRIVATE cuda/no_cuda.cpp)
endif()

option(LOCKSTEP_CUBLAS "Use cuBLAS if the toolkit has it" ON)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_CUBLAS AND TARGET CUDA::cublas)
  lockstep_library(blas SOURCES cuda/blas.cpp PUBLIC lockstep_core CUDA::cublas)
endif()

option(LOCKSTEP_CUSOLVER "Use cuSOLVER if the toolkit has it" ON)
set(has_cusolver 0)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_CUSOLVER AND TARGET CUDA::cusolver)
  set(has_cusolver 1)
  target_link_libraries(lockstep_core PRIVATE CUDA::cusolver)
endif()
target_compile_definitions(lockstep_core PUBLIC $<BUILD_INTERFACE:LOCKSTEP_CUSOLVER=${has_cusolver}>)

option(LOCKSTEP_MPI "Split grids over ranks if MPI is found" ON)
set(MPI_CXX_SKIP_MPICXX ON)
if(LOCKSTEP_MPI)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
set(has_mpi 0)
if(LOCKSTEP_MPI AND MPI_CXX_FOUND)
  set(has_mpi 1)
  target_sources(lockstep_core PRIVATE ranks/mpi.cpp)
  target_link_libraries(lockstep_core PRIVATE MPI::MPI_CXX)
endif()
target_compile_definitions(lockstep_core PUBLIC $<BUILD_INTERFACE:LOCKSTEP_MPI=${has_mpi}>)
set(LOCKSTEP_HAS_MPI ${has_mpi} PARENT_SCOPE)

option(LOCKSTEP_NCCL "Exchange halos by NCCL if it is found" ON)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_NCCL)
  find_path(LOCKSTEP_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
  find_library(LOCKSTEP_NCCL_LIBRARY NAMES libnccl.so.2 HINTS "${CUDAToolkit_LIBRARY_DIR}" ENV NCCL_HOME PATH_SUFFIXES lib)
endif()
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_NCCL AND LOCKSTEP_NCCL_INCLUDE_DIR AND LOCKSTEP_NCCL_LIBRARY)
  target_sources(lockstep_core PRIVATE ranks/nccl.cpp)
  target_include_directories(lockstep_core SYSTEM PRIVATE "${LOCKSTEP_NCCL_INCLUDE_DIR}")
  target_compile_definitions(lockstep_core PRIVATE LOCKSTEP_NCCL_LIBRARY="${LOCKSTEP_NCCL_LIBRARY}")
else()
  target_sources(lockstep_core PRIVATE ranks/no_nccl.cpp)
endif()
