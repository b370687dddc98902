# These build inside Lockstep's tree, or as a project of their own:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX     against an installed Lockstep
#   cmake -S examples -B build-examples -DLOCKSTEP_GIT_URL=URL         fetching it
cmake_minimum_required(VERSION 3.25)
project(lockstep_examples LANGUAGES C CXX)

if(LOCKSTEP_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(lockstep GIT_REPOSITORY "${LOCKSTEP_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(lockstep)
elseif(NOT TARGET lockstep::lockstep)
  find_package(lockstep 0.1 REQUIRED)
endif()

set(examples heat duffing)
if(LOCKSTEP_HAS_CUDA)
  enable_language(CUDA)
  list(APPEND examples adopted capture)
else()
  set_source_files_properties(heat.cu duffing.cu PROPERTIES LANGUAGE CXX)
endif()

foreach(example IN LISTS examples)
  add_executable(${example} ${example}.cu)
  target_link_libraries(${example} PRIVATE lockstep::lockstep)
endforeach()

# Plain CUDA programs, adopted as they are. lockstep::harness leaves their floating-point flags alone.
function(adopted_example name)
  foreach(library IN LISTS ARGN)
    if(NOT TARGET ${library})
      message(STATUS "The example ${name} is left out, since the toolkit lacks ${library}")
      return()
    endif()
  endforeach()
  add_executable(${name} ${name}.cu)
  target_link_libraries(${name} PRIVATE lockstep::harness ${ARGN})
endfunction()

if(LOCKSTEP_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
  adopted_example(conjugate_gradient CUDA::cublas CUDA::cusparse)
  adopted_example(fft_filter CUDA::cufft)
  adopted_example(histogram)
  adopted_example(stencil)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
    add_executable(plain_cuda plain_cuda.cu)
  endif()
endif()
