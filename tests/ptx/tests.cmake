# The tests of reading kernels. Those that run nvcc, or read what it has made, need no GPU.

target_sources(lockstep_tests PRIVATE ptx/byte_set_test.cpp ptx/known_value_test.cpp ptx/rounding_test.cpp
  ptx/spans_test.cpp)
target_sources(lockstep_shared_tests PRIVATE ptx/footprint_test.cpp)
if(NOT LOCKSTEP_HAS_CUDA)
  return()
endif()

add_library(lockstep_read_kernels OBJECT ptx/kernels.cu)
target_link_libraries(lockstep_read_kernels PRIVATE lockstep_flags)
lockstep_warnings(lockstep_read_kernels)
lockstep_embed_ptx(lockstep_read_kernels)
target_sources(lockstep_gpu_tests PRIVATE ptx/gpu_test.cpp)
target_link_libraries(lockstep_gpu_tests PRIVATE lockstep_read_kernels)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

set(architectures 75 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 120)
endif()
list(GET architectures -1 newest)
list(JOIN architectures "," listed)
list(TRANSFORM architectures APPEND -virtual)

# Only their PTX is made, and nothing links them.
file(GLOB_RECURSE own_kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/solver/*.cu")
foreach(example heat duffing wave plate adopted capture conjugate_gradient fft_filter histogram stencil membrane)
  if(TARGET ${example})
    get_target_property(source ${example} SOURCES)
    list(GET source 0 source)
    list(APPEND own_kernels "${PROJECT_SOURCE_DIR}/examples/${source}")
  endif()
endforeach()
add_library(lockstep_own_kernels OBJECT EXCLUDE_FROM_ALL ${own_kernels})
target_link_libraries(lockstep_own_kernels PRIVATE lockstep_flags lockstep_internals Boost::headers)
add_library(lockstep_plain_kernels OBJECT EXCLUDE_FROM_ALL ../examples/plain_cuda.cu)  # which has none of our flags
foreach(target lockstep_own_kernels lockstep_plain_kernels)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}" UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${target} PRIVATE -w -Xcompiler=-O0)
endforeach()
file(GENERATE OUTPUT own_kernels.txt
  CONTENT "$<JOIN:$<TARGET_OBJECTS:lockstep_own_kernels>,\n>\n$<TARGET_OBJECTS:lockstep_plain_kernels>\n")
add_test(NAME OwnKernels.Compile COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}"
  --target lockstep_own_kernels lockstep_plain_kernels)
set_tests_properties(OwnKernels.Compile PROPERTIES RUN_SERIAL ON LABELS build FIXTURES_SETUP own_kernels)

target_sources(lockstep_tests PRIVATE
  fusion/captured_test.cpp fusion/staging_test.cpp ptx/analysis_test.cpp ptx/compiled.cpp ptx/own_kernels_test.cpp ptx/random_kernels.cpp ptx/random_kernel_test.cpp)
set_source_files_properties(ptx/random_kernel_test.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(lockstep_tests PRIVATE LOCKSTEP_NVCC="${CMAKE_CUDA_COMPILER}" LOCKSTEP_NVCC_HOST="${CMAKE_CUDA_HOST_COMPILER}"
  LOCKSTEP_TOOLKIT_PROGRAMS="${CUDAToolkit_BIN_DIR}"
  LOCKSTEP_NEWEST_GPU="sm_${newest}" LOCKSTEP_OWN_ARCHITECTURES=${listed} LOCKSTEP_OWN_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/own_kernels.txt")
gtest_discover_tests(lockstep_tests TEST_FILTER *OwnKernels* DISCOVERY_MODE PRE_TEST PROPERTIES LABELS build FIXTURES_REQUIRED own_kernels)

# A program of its own, so that each functor has the PTX of each of these architectures.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  add_executable(lockstep_architecture_tests
    fusion/architectures_test.cpp fusion/awkward_solvers.cpp fusion/examples.cu fusion/kernels.cu)
  set_target_properties(lockstep_architecture_tests PROPERTIES CUDA_ARCHITECTURES "90-virtual;100-virtual;120-virtual" UNITY_BUILD OFF)
  target_link_libraries(lockstep_architecture_tests PRIVATE lockstep_api lockstep_internals fmt::fmt Boost::headers GTest::gtest_main)
  lockstep_fuse(lockstep_architecture_tests)
  lockstep_warnings(lockstep_architecture_tests)
  lockstep_sanitize(lockstep_architecture_tests)
  gtest_discover_tests(lockstep_architecture_tests DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT "LOCKSTEP_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/architectures-cache")
endif()
