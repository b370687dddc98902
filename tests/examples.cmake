# The examples.
lockstep_warnings(plate)
foreach(example heat duffing wave)
  lockstep_warnings(${example})
  add_test(NAME Examples.${example} COMMAND ${example} bench --seconds 0 --strategies cpu,cpu-tiled)
endforeach()
add_test(NAME Release.UsersRunsAreResumed COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/scripts/released_runs.sh" $<TARGET_FILE:heat>)
set(kill_and_resume "${CMAKE_CURRENT_SOURCE_DIR}/scripts/kill_and_resume.sh" $<TARGET_FILE:heat>)
add_test(NAME Examples.KilledAndResumed COMMAND ${kill_and_resume} --strategy cpu)
if(LOCKSTEP_HAS_CUDA)
  lockstep_warnings(adopted)
  lockstep_warnings(capture)
  foreach(example heat duffing wave plate adopted)
    add_test(NAME gpu.Examples.${example} COMMAND ${needs_gpu} $<TARGET_FILE:${example}> verify --require-gpu)
    set_tests_properties(gpu.Examples.${example} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  endforeach()
  add_test(NAME gpu.Examples.capture COMMAND ${needs_gpu} $<TARGET_FILE:capture>)
  add_test(NAME gpu.Examples.KilledAndResumed COMMAND ${needs_gpu} ${kill_and_resume} --require-gpu)
  set_tests_properties(gpu.Examples.capture gpu.Examples.KilledAndResumed PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endif()

# The plain CUDA programs. `name` is that of the program's case.
function(lockstep_adopted_example_tests example name)
  if(NOT TARGET ${example})  # it needs CUDA, or a library that the toolkit lacks
    return()
  endif()
  lockstep_warnings(${example})
  add_test(NAME Examples.${example}.ListsWithoutAGpu COMMAND ${example} list)
  add_test(NAME Examples.${example}.HelpsWithoutAGpu COMMAND ${example} --help)
  set_tests_properties(Examples.${example}.ListsWithoutAGpu Examples.${example}.HelpsWithoutAGpu
    PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
  add_test(NAME gpu.Examples.${example}
    COMMAND ${needs_gpu} "${CMAKE_CURRENT_SOURCE_DIR}/scripts/adopted_examples.sh" ${name} $<TARGET_FILE:${example}>)
  set_tests_properties(gpu.Examples.${example} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

lockstep_adopted_example_tests(conjugate_gradient cg)
lockstep_adopted_example_tests(fft_filter fft)
lockstep_adopted_example_tests(histogram histogram)
lockstep_adopted_example_tests(stencil stencil)

if(TARGET stencil)
  foreach(strategy stream graph-node-update)
    add_test(NAME gpu.Examples.ResumedAtAnOddStep.${strategy}
      COMMAND ${needs_gpu} "${CMAKE_CURRENT_SOURCE_DIR}/scripts/resume_at_odd_step.sh" $<TARGET_FILE:stencil> ${strategy})
    set_tests_properties(gpu.Examples.ResumedAtAnOddStep.${strategy} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  endforeach()
endif()

if(TARGET plain_cuda)
  add_test(NAME gpu.Examples.plain_cuda COMMAND ${needs_gpu} $<TARGET_FILE:plain_cuda>)
  set_tests_properties(gpu.Examples.plain_cuda PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endif()
