lockstep_library(capture
  SOURCES call_watch.cpp capturer.cpp described_steps.cpp frozen_value.cpp host_sources.cpp launch.cpp launch_operations.cpp
          other_memory.cpp padding.cpp period.cpp recording.cpp
          survey.cpp survey_capturing.cpp survey_playing.cpp survey_watching.cpp
          record/json.cpp record/loop_clock.cpp record/recorded_run.cpp record/step_finder.cpp
          record/step_forms.cpp record/stream_order.cpp record/time_samples.cpp record/validation.cpp
  CUDA_SOURCES driver_reads.cpp forks.cpp graph_reader.cpp guarded_capture.cpp kernel_node.cpp saved_device.cpp
               transfer_nodes.cpp user_stream.cpp
  PUBLIC lockstep_ptx
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
if(NOT LOCKSTEP_HAS_CUDA)
  target_sources(lockstep_capture PRIVATE no_cuda.cpp)
endif()

# CUPTI is loaded when it is first needed. Only its header is used here.
set(has_cupti 0)
if(LOCKSTEP_HAS_CUDA AND TARGET CUDA::cupti)
  find_path(LOCKSTEP_CUPTI_INCLUDE_DIR cupti.h NO_DEFAULT_PATH
    PATHS ${CUDAToolkit_INCLUDE_DIRS} "${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include")
  if(LOCKSTEP_CUPTI_INCLUDE_DIR)
    set(has_cupti 1)
    target_include_directories(lockstep_capture SYSTEM PRIVATE "${LOCKSTEP_CUPTI_INCLUDE_DIR}")
    target_sources(lockstep_capture PRIVATE cupti_rules.cpp)
    lockstep_loads(lockstep_capture LOCKSTEP_CUPTI "${CUDA_cupti_LIBRARY}")
  endif()
endif()
if(LOCKSTEP_HAS_CUDA AND NOT has_cupti)
  message(WARNING "The toolkit of ${CMAKE_CUDA_COMPILER} lacks CUPTI, so verify will miss some faults of a solver's "
                  "own launches, and the GPU tests of those faults will fail. docs/verify.md lists them.")
endif()
target_compile_definitions(lockstep_capture PRIVATE LOCKSTEP_CUPTI=${has_cupti})

if(has_cupti AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
  add_subdirectory(injected)
endif()
