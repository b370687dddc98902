cmake_minimum_required(VERSION 3.25)
project(lockstep VERSION 0.1.0 DESCRIPTION "Launch strategies for GPU solvers, verified bit for bit and timed" LANGUAGES C CXX)

option(LOCKSTEP_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)
option(LOCKSTEP_SANITIZE "Build with AddressSanitizer, UBSan and the assertions of libstdc++" OFF)
set(LOCKSTEP_CUDA AUTO CACHE STRING "Build the GPU strategies: ON, OFF, or AUTO to do so if nvcc is found")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Most of the time of a build, and of clang-tidy, goes into parsing the same headers again.
option(LOCKSTEP_UNITY "Compile the files of each library together" ON)
set(CMAKE_UNITY_BUILD ${LOCKSTEP_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/cuda.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(run)
add_subdirectory(solver)
add_subdirectory(strategies)
add_subdirectory(verify)
add_subdirectory(bench)
add_subdirectory(cli)
add_subdirectory(api)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench/programs)
  include(cmake/install.cmake)
else()
  set(LOCKSTEP_HAS_CUDA ${LOCKSTEP_HAS_CUDA} CACHE INTERNAL "For the project that fetched Lockstep")
endif()

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
