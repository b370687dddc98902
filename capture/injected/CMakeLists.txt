# The library that `record` injects into a program. It needs only libc and libgcc, and exports two functions, so it cannot
# clash with the program's own libraries. cli/built_in embeds it.

set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/checksum.fatbin")
set(host_compiler "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>")
separate_arguments(cuda_flags UNIX_COMMAND "${CMAKE_CUDA_FLAGS}")
add_custom_command(OUTPUT "${fatbin}"
  COMMAND "${CMAKE_CUDA_COMPILER}" ${cuda_flags} "${host_compiler}" -fatbin -arch=all-major -Wno-deprecated-gpu-targets
          -std=c++17 "-I${LOCKSTEP_INCLUDE_DIR}" -o "${fatbin}" "${CMAKE_CURRENT_SOURCE_DIR}/checksum.cu"
  DEPENDS checksum.cu checksum.hpp COMMAND_EXPAND_LISTS VERBATIM)

set(shared capture/driver_reads.cpp core/cuda/driver.cpp core/ranks/world.cpp
  core/support/call_stack.cpp core/support/shared_library.cpp core/support/symbols.cpp
  capture/record/cubin.cpp capture/record/json.cpp capture/record/loop_clock.cpp capture/record/step_finder.cpp
  capture/record/step_forms.cpp capture/record/stream_order.cpp capture/record/time_samples.cpp)
list(TRANSFORM shared PREPEND "${PROJECT_SOURCE_DIR}/")
add_library(lockstep_recorder MODULE ${shared} "${fatbin}"
  calls.cpp checksummer.cpp code.cpp download_sums.cpp driver.cpp entry.cpp executable.cpp gpu_clock.cpp loop_watch.cpp
  memory.cpp operations.cpp recorder.cpp shared_file.cpp traced_program.cpp window_maker.cpp)
set_source_files_properties(checksummer.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS "${fatbin}"
  COMPILE_DEFINITIONS LOCKSTEP_CHECKSUM_FATBIN="${fatbin}")
target_include_directories(lockstep_recorder SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} "${LOCKSTEP_CUPTI_INCLUDE_DIR}")
target_link_libraries(lockstep_recorder PRIVATE
  lockstep_headers Boost::headers fmt::fmt-header-only nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_options(lockstep_recorder PRIVATE -O2 -ffunction-sections -fdata-sections)
target_link_options(lockstep_recorder PRIVATE -static-libstdc++ -s
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,--no-undefined,-z,nodelete")
set_target_properties(lockstep_recorder PROPERTIES CXX_VISIBILITY_PRESET hidden DEBUG_POSTFIX ""
  LIBRARY_OUTPUT_DIRECTORY "$<1:${CMAKE_CURRENT_BINARY_DIR}>")
lockstep_loads(lockstep_recorder LOCKSTEP_CUPTI "${CUDA_cupti_LIBRARY}")
lockstep_warnings(lockstep_recorder)
