# Finds nvcc and chooses the architectures. Sets LOCKSTEP_HAS_CUDA.

set(LOCKSTEP_HAS_CUDA OFF)

# The compute capabilities of the visible cards, as 90 for 9.0.
execute_process(
  COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
  OUTPUT_VARIABLE cards RESULT_VARIABLE status ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${cards}")
if(NOT status EQUAL 0)
  set(cards "")
endif()
list(TRANSFORM cards REPLACE "\\." "")
list(REMOVE_DUPLICATES cards)

if(NOT LOCKSTEP_CUDA)
  message(STATUS "LOCKSTEP_CUDA is off: building for the CPU only")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(LOCKSTEP_NVCC nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
  if(LOCKSTEP_NVCC)
    set(CMAKE_CUDA_COMPILER "${LOCKSTEP_NVCC}")
  else()
    set(missing "nvcc is not on PATH, in CUDA_HOME or in /usr/local/cuda")
    if(NOT LOCKSTEP_CUDA STREQUAL "AUTO")
      message(FATAL_ERROR "LOCKSTEP_CUDA is on, but ${missing}")
    elseif(cards)
      message(WARNING "This machine has a GPU, but ${missing}: building for the CPU only")
    else()
      message(STATUS "${missing}: building for the CPU only")
    endif()
    return()
  endif()
endif()

# What CUDAARCHS asked for stays until it asks for something else. Our own choice follows the card.
if(NOT "$ENV{CUDAARCHS}" STREQUAL "")
  unset(LOCKSTEP_CHOSEN_ARCHITECTURES CACHE)
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}" CACHE STRING "CUDA architectures" FORCE)
elseif(NOT CMAKE_CUDA_ARCHITECTURES OR CMAKE_CUDA_ARCHITECTURES STREQUAL LOCKSTEP_CHOSEN_ARCHITECTURES)
  set(chosen 80-real 90)
  if(cards)
    set(chosen ${cards})
  endif()
  set(LOCKSTEP_CHOSEN_ARCHITECTURES "${chosen}" CACHE INTERNAL "")
  set(CMAKE_CUDA_ARCHITECTURES "${chosen}" CACHE STRING "CUDA architectures" FORCE)
endif()

enable_language(CUDA)
find_package(CUDAToolkit 12.0 REQUIRED)
set(LOCKSTEP_HAS_CUDA ON)
message(STATUS "CUDA ${CUDAToolkit_VERSION}, for architectures ${CMAKE_CUDA_ARCHITECTURES}")
