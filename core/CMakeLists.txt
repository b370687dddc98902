# The commit changes more often than anything else, so it has a library to itself.
set(build_info "${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp")
add_custom_target(lockstep_read_commit
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${build_info}" "-DVERSION=${PROJECT_VERSION}"
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P "${PROJECT_SOURCE_DIR}/cmake/build_info.cmake"
  BYPRODUCTS "${build_info}"
  COMMENT "Reading the commit"
  VERBATIM)
lockstep_library(build_info SOURCES "${build_info}")
set_target_properties(lockstep_build_info PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # it is not linted
add_dependencies(lockstep_build_info lockstep_read_commit)

lockstep_library(core
  SOURCES address_jitter.cpp buffer.cpp difference.cpp dot.cpp edges.cpp element_type.cpp field.cpp
          footprint.cpp kernel.cpp kernel_symbol.cpp memory_map.cpp plan.cpp snapshot.cpp strategy.cpp workload.cpp
          cuda/gpu_status.cpp
          ranks/exchange.cpp ranks/placement.cpp ranks/ranks.cpp ranks/shares.cpp ranks/slab.cpp ranks/world.cpp
          support/affinity.cpp support/call_site.cpp support/call_stack.cpp support/cgroup.cpp support/host.cpp support/long_task.cpp
          support/parallel.cpp support/process.cpp support/sha256.cpp support/shared_library.cpp support/symbols.cpp support/text.cpp support/threads.cpp
  CUDA_SOURCES cuda/capture.cpp cuda/check.cpp cuda/context.cpp
               cuda/device.cpp cuda/device_memory.cpp cuda/driver.cpp cuda/graph.cpp
               cuda/kernels.cu cuda/launch.cpp cuda/nodes.cpp cuda/nvtx.cpp
               cuda/pools.cpp cuda/scans.cpp cuda/stream.cpp
  PUBLIC lockstep_build_info
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::Crypto TBB::tbb ${CMAKE_DL_LIBS})

if(LOCKSTEP_HAS_CUDA)
  target_link_libraries(lockstep_core PUBLIC CUDA::cudart_static)
  lockstep_fuse(lockstep_core)
else()
  target_sources(lockstep_core PRIVATE cuda/no_cuda.cpp)
endif()

# cuBLAS, cuSOLVER and NCCL are loaded when they are first needed. Only their headers are used here.
option(LOCKSTEP_CUBLAS "Use cuBLAS if the toolkit has it" ON)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_CUBLAS AND TARGET CUDA::cublas)
  lockstep_library(blas SOURCES cuda/blas.cpp PUBLIC lockstep_core)
  target_include_directories(lockstep_blas SYSTEM PUBLIC "$<BUILD_INTERFACE:$<TARGET_PROPERTY:CUDA::cublas,INTERFACE_INCLUDE_DIRECTORIES>>")
  lockstep_loads(lockstep_blas LOCKSTEP_CUBLAS "${CUDA_cublas_LIBRARY}")
endif()

option(LOCKSTEP_CUSOLVER "Use cuSOLVER if the toolkit has it" ON)
set(has_cusolver 0)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_CUSOLVER AND TARGET CUDA::cusolver)
  set(has_cusolver 1)
  target_include_directories(lockstep_core SYSTEM PUBLIC "$<BUILD_INTERFACE:$<TARGET_PROPERTY:CUDA::cusolver,INTERFACE_INCLUDE_DIRECTORIES>>")
  lockstep_loads(lockstep_core LOCKSTEP_CUSOLVER "${CUDA_cusolver_LIBRARY}")
endif()
target_compile_definitions(lockstep_core PUBLIC $<BUILD_INTERFACE:LOCKSTEP_CUSOLVER=${has_cusolver}>)

lockstep_library(no_mpi SOURCES ranks/no_mpi.cpp PUBLIC lockstep_core)
if(LOCKSTEP_HAS_MPI)
  lockstep_library(mpi SOURCES ranks/mpi.cpp PUBLIC lockstep_core PRIVATE MPI::MPI_CXX)
endif()

option(LOCKSTEP_NCCL "Exchange halos by NCCL if it is found" ON)
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_NCCL)
  find_path(LOCKSTEP_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
  find_library(LOCKSTEP_NCCL_LIBRARY NAMES libnccl.so.2 HINTS ${LOCKSTEP_TOOLKIT_LIBRARY_DIRS} ENV NCCL_HOME PATH_SUFFIXES lib)
endif()
if(LOCKSTEP_HAS_CUDA AND LOCKSTEP_NCCL AND LOCKSTEP_NCCL_INCLUDE_DIR AND LOCKSTEP_NCCL_LIBRARY)
  target_sources(lockstep_core PRIVATE ranks/nccl.cpp)
  target_include_directories(lockstep_core SYSTEM PRIVATE "${LOCKSTEP_NCCL_INCLUDE_DIR}")
  lockstep_loads(lockstep_core LOCKSTEP_NCCL "${LOCKSTEP_NCCL_LIBRARY}")
else()
  target_sources(lockstep_core PRIVATE ranks/no_nccl.cpp)
endif()
