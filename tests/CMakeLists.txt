include(GoogleTest)
find_package(benchmark CONFIG QUIET)

# Runs the command that follows if there is a GPU. Otherwise it exits 77, which means skipped.
set(needs_gpu "${CMAKE_CURRENT_SOURCE_DIR}/scripts/needs_gpu.sh" $<TARGET_FILE:lockstep>)

# These run in both programs: against the CPU's strategies in one, and against the GPU's in the other.
add_library(lockstep_shared_tests OBJECT
  api/checks_test.cpp api/library_test.cpp api/solver_options_test.cpp cli/live_gate_test.cpp
  cli/long_run_test.cpp
  core/double_double_test.cpp core/memory_test.cpp
  fusion/awkward_solvers.cpp fusion/fusion_test.cpp fusion/random_solver.cpp
  ranks/mpirun_test.cpp ranks/shares_test.cpp run/recorder_test.cpp
  solver/hyperboloidal_test.cpp
  solver/adaptive_test.cpp solver/workloads_test.cpp strategies/identity_test.cpp strategies/refusal_test.cpp
  support/cpu_shuffled.cpp support/debug_info.cpp support/gpu_limits.cpp support/main.cpp support/planted.cpp
  support/support.cpp
  verify/audit_test.cpp verify/fault_test.cpp verify/random_plan.cpp verify/whole_run_test.cpp)
set_source_files_properties(support/debug_info.cpp PROPERTIES COMPILE_OPTIONS -g SKIP_UNITY_BUILD_INCLUSION ON)
if(LOCKSTEP_HAS_CUDA)
  target_sources(lockstep_shared_tests PRIVATE fusion/kernels.cu support/small_kernels.cu)
  set_source_files_properties(fusion/kernels.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  lockstep_fuse(lockstep_shared_tests)
endif()
target_link_libraries(lockstep_shared_tests PUBLIC
  lockstep_api fmt::fmt nlohmann_json::nlohmann_json GTest::gtest)
# What the private headers need of the parts that the archive was made from.
add_library(lockstep_internals INTERFACE)
target_compile_definitions(lockstep_internals INTERFACE LOCKSTEP_MPI=${LOCKSTEP_HAS_MPI}
  $<TARGET_PROPERTY:lockstep_core,INTERFACE_COMPILE_DEFINITIONS>)
foreach(library cublas cusolver)
  if(TARGET CUDA::${library})
    target_include_directories(lockstep_internals SYSTEM INTERFACE $<TARGET_PROPERTY:CUDA::${library},INTERFACE_INCLUDE_DIRECTORIES>)
  endif()
endforeach()
target_link_libraries(lockstep_shared_tests PUBLIC lockstep_internals)
lockstep_warnings(lockstep_shared_tests)
lockstep_sanitize(lockstep_shared_tests)

# It needs only the programs that it records, so it can be copied with those to a machine with a GPU.
add_executable(lockstep_gpu_tests cli/device_test.cpp strategies/gpu_launch_test.cpp strategies/gpu_test.cpp)
target_link_libraries(lockstep_gpu_tests PRIVATE lockstep_shared_tests)
if(LOCKSTEP_HAS_CUDA)
  target_sources(lockstep_gpu_tests PRIVATE
    api/adopt_test.cpp api/adopt_faults_test.cpp api/adopt_real_loops_test.cpp api/adopt_whole_case_test.cpp
    api/embedded_test.cpp api/embedded_loop_test.cpp solver/svd_test.cpp ranks/nccl_test.cpp
    verify/gpu_audit_test.cpp verify/random_graph_test.cpp)
  add_library(lockstep_foreign_kernels OBJECT support/foreign_kernels.cu)
  # Without PTX, so that their tests are those of the audits by trial. ptx/ has kernels with it.
  set(architectures ${CMAKE_CUDA_ARCHITECTURES})
  list(TRANSFORM architectures REPLACE "^([0-9]+[af]?)$" "\\1-real")
  set_target_properties(lockstep_foreign_kernels PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  add_library(lockstep_nested_launch STATIC support/nested_launch.cu)
  set_target_properties(lockstep_nested_launch PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  set_target_properties(lockstep_gpu_tests PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS OFF)
  foreach(target lockstep_foreign_kernels lockstep_nested_launch)
    target_link_libraries(${target} PRIVATE lockstep_flags)
    lockstep_warnings(${target})
    target_link_libraries(lockstep_gpu_tests PRIVATE ${target})
  endforeach()
  target_link_libraries(lockstep_gpu_tests PRIVATE Eigen3::Eigen)
  set(other_functors OldMix MixWithoutCode)
  set(other_architectures 75-virtual 75-real)
  foreach(functor architecture IN ZIP_LISTS other_functors other_architectures)
    add_library(lockstep_test_${functor} OBJECT support/other_architecture.cu)
    set_target_properties(lockstep_test_${functor} PROPERTIES CUDA_ARCHITECTURES ${architecture})
    target_compile_definitions(lockstep_test_${functor} PRIVATE FUNCTOR=${functor})
    target_link_libraries(lockstep_test_${functor} PRIVATE lockstep_flags)
    target_link_libraries(lockstep_gpu_tests PRIVATE lockstep_test_${functor})
  endforeach()
  find_library(LOCKSTEP_NVRTC_LIBRARY nvrtc HINTS ${LOCKSTEP_TOOLKIT_LIBRARY_DIRS})
  find_path(LOCKSTEP_NVRTC_INCLUDE_DIR nvrtc.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(LOCKSTEP_NVRTC_LIBRARY AND LOCKSTEP_NVRTC_INCLUDE_DIR AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    target_include_directories(lockstep_gpu_tests SYSTEM PRIVATE "${LOCKSTEP_NVRTC_INCLUDE_DIR}")
    lockstep_loads(lockstep_gpu_tests LOCKSTEP_NVRTC "${LOCKSTEP_NVRTC_LIBRARY}")
    set(random_programs fusion/nvrtc.cpp fusion/random_programs.cpp fusion/random_program_test.cpp)
    target_sources(lockstep_gpu_tests PRIVATE ${random_programs})
    set_source_files_properties(${random_programs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endif()
lockstep_warnings(lockstep_gpu_tests)
lockstep_sanitize(lockstep_gpu_tests)
# ctest starts the costliest tests first, so that none of them is left to run alone at the end.
set(long_tests RandomPrograms.*:*HyperboloidalBits.*:LongRun.FiftyKills*:Fusion.Teukolsky*)
set(discovery TEST_PREFIX gpu. DISCOVERY_MODE PRE_TEST PROPERTIES LABELS gpu)
gtest_discover_tests(lockstep_gpu_tests TEST_FILTER ${long_tests} ${discovery} COST 200)
gtest_discover_tests(lockstep_gpu_tests TEST_FILTER -${long_tests} ${discovery})

# In a fresh process, a kernel or a cuBLAS handle is first used inside a capture.
foreach(loading LAZY EAGER)
  add_test(NAME gpu.FirstUseInsideACapture.${loading}
    COMMAND ${needs_gpu} $<TARGET_FILE:lockstep_gpu_tests> --gtest_filter=Gpu.CapturedGraphs*)
  set_tests_properties(gpu.FirstUseInsideACapture.${loading} PROPERTIES
    LABELS gpu ENVIRONMENT CUDA_MODULE_LOADING=${loading} SKIP_RETURN_CODE 77)
endforeach()

add_executable(lockstep_tests
  api/building_blocks_test.cpp api/steppers_test.cpp
  bench/auto_test.cpp bench/ceilings_test.cpp bench/compare_test.cpp bench/profile_test.cpp
  bench/sequential_test.cpp bench/summary_test.cpp core/placement_test.cpp
  cli/hyperboloidal_test.cpp cli/late_gate_test.cpp
  cli/input_test.cpp cli/physics_test.cpp cli/report_test.cpp cli/run_test.cpp core/cgroup_test.cpp core/core_test.cpp
  files/damage_test.cpp files/edits_test.cpp files/journal_test.cpp files/limits_test.cpp files/lock_test.cpp
  files/output_test.cpp files/system_faults.cpp fusion/disk_cache_test.cpp fusion/generated_code_test.cpp
  fuzz/property_test.cpp fuzz/readers.cpp
  ranks/parts_test.cpp release/release_test.cpp solver/accuracy_test.cpp solver/evolution_test.cpp
  capture/forms_test.cpp capture/period_test.cpp core/difference_test.cpp verify/recorded_faults_test.cpp
  record/command_test.cpp record/step_test.cpp solver/sectors_test.cpp
  strategies/cpu_test.cpp strategies/limits_test.cpp strategies/stream_schedule_test.cpp
  verify/random_plan_test.cpp verify/scatter_test.cpp verify/verify_test.cpp)
target_link_libraries(lockstep_tests PRIVATE lockstep_shared_tests HDF5::HDF5)
set(test_data LOCKSTEP_DOCS="${PROJECT_SOURCE_DIR}/docs" LOCKSTEP_PROFILES="${PROJECT_SOURCE_DIR}/profiles"
  LOCKSTEP_TESTS="${CMAKE_CURRENT_SOURCE_DIR}" LOCKSTEP_RELEASES="${CMAKE_CURRENT_SOURCE_DIR}/release")
target_compile_definitions(lockstep_tests PRIVATE ${test_data})
lockstep_warnings(lockstep_tests)
lockstep_sanitize(lockstep_tests)
gtest_discover_tests(lockstep_tests TEST_FILTER -*OwnKernels* DISCOVERY_MODE PRE_TEST)

# scripts/fuzz builds this with Clang.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
  lockstep_program(lockstep_fuzz SOURCES fuzz/main.cpp fuzz/readers.cpp LIBRARIES lockstep_api -fsanitize=fuzzer)
  target_compile_definitions(lockstep_fuzz PRIVATE ${test_data})
endif()

add_executable(lockstep_pool_tests pools/pool_test.cpp)
target_link_libraries(lockstep_pool_tests PRIVATE lockstep_flags GTest::gtest_main -fsanitize=thread)
target_compile_options(lockstep_pool_tests PRIVATE -fsanitize=thread -O0)
lockstep_warnings(lockstep_pool_tests)
# ThreadSanitizer cannot start where a new kernel spreads addresses widely, so that is turned off if it can be.
add_test(NAME Pools.UnderThreadSanitizer
  COMMAND sh -c [[if setarch -R true; then exec setarch -R "$0"; else exec "$0"; fi]] $<TARGET_FILE:lockstep_pool_tests>)

# The time goes into the library, and optimising the tests would only slow the build.
foreach(target lockstep_shared_tests lockstep_gpu_tests lockstep_tests)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endforeach()

include(headers.cmake)
include(ptx/tests.cmake)

function(lockstep_script_test name script)
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" ${ARGN} -P "${CMAKE_CURRENT_SOURCE_DIR}/scripts/${script}.cmake")
endfunction()

lockstep_script_test(Sources.IncludesPointOneWay include_directions "-DROOT=${PROJECT_SOURCE_DIR}")
lockstep_script_test(Sources.NeverWaitForTheWholeDevice no_device_wide_wait "-DROOT=${PROJECT_SOURCE_DIR}")
lockstep_script_test(Scripts.Sonames sonames "-DROOT=${PROJECT_SOURCE_DIR}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/sonames")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  lockstep_script_test(Objects.Avx512StaysInItsOwnFunctions avx512_symbols "-DNM=${CMAKE_NM}"
    "-DOBJDUMP=${CMAKE_OBJDUMP}" "-DOBJECT=$<FILTER:$<TARGET_OBJECTS:lockstep_teukolsky>,INCLUDE,avx512_code>")
endif()

include(examples.cmake)
if(TARGET lockstep_recorder)
  include(record/programs.cmake)
endif()
include(c_interface.cmake)
include(python.cmake)

# The tests whose tiles depend on shared memory, under the limits of smaller GPUs.
set(tile_tests --gtest_filter=*.EveryFusedKernel:Identity.LMaxFromTwoToEight:*ChosenTiles:*InOneLaunch:*InChains:*SubsetsOfModes)
add_test(NAME Limits.T4 COMMAND lockstep_tests ${tile_tests})
set_tests_properties(Limits.T4 PROPERTIES ENVIRONMENT LOCKSTEP_TEST_LIMITS=T4)
if(LOCKSTEP_HAS_CUDA)
  foreach(gpu T4 L4 A100)
    add_test(NAME gpu.Limits.${gpu} COMMAND ${needs_gpu} $<TARGET_FILE:lockstep_gpu_tests> ${tile_tests})
    set_tests_properties(gpu.Limits.${gpu} PROPERTIES
      LABELS gpu COST 100 ENVIRONMENT LOCKSTEP_TEST_LIMITS=${gpu} SKIP_RETURN_CODE 77)
  endforeach()
endif()

add_test(NAME Scripts.NeedsGpu COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/needs_gpu_test.sh")
add_test(NAME Scripts.CudaChoice COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/cuda_choice.sh" "${PROJECT_SOURCE_DIR}" "${CMAKE_COMMAND}")
add_test(NAME Scripts.Tidy COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/tidy.sh" "${PROJECT_SOURCE_DIR}")
set_tests_properties(Scripts.Tidy PROPERTIES SKIP_RETURN_CODE 77)

if(PROJECT_IS_TOP_LEVEL)
  foreach(way installed fetched)
    add_test(NAME Package.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/package.sh" ${way} "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
  endforeach()
  add_test(NAME Docs.CommandsRun COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/docs.sh" "${PROJECT_SOURCE_DIR}"
    $<IF:$<BOOL:${LOCKSTEP_HAS_CUDA}>,with-cuda,without-cuda>)
  # These compile the whole project again. `ctest -LE build` leaves them out.
  set_tests_properties(Package.fetched Docs.CommandsRun PROPERTIES COST 1000 LABELS build)
  add_test(NAME Benchmarks.Exchange
    COMMAND bash -o pipefail -c [["$0" | grep -zP '"points": 96,\s*"us": [0-9]']] $<TARGET_FILE:lockstep-exchange>)
  add_test(NAME Scripts.GpuCi COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/gpu_ci.sh" "${PROJECT_SOURCE_DIR}" $<TARGET_FILE:heat>)
  add_test(NAME Scripts.Slurm COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/slurm.sh" "${PROJECT_SOURCE_DIR}" $<TARGET_FILE:lockstep>)
endif()
