# The program that the GPU tests record, which is found beside them. It does not link Lockstep.

set(folder record/programs)
add_library(plain_relocatable STATIC ${folder}/virtual_calls.cu)
set_target_properties(plain_relocatable PROPERTIES
  CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON UNITY_BUILD OFF)
target_include_directories(plain_relocatable PUBLIC "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(plain_relocatable PUBLIC lockstep_headers)  # for C++20
add_executable(plain ${folder}/main.cu ${folder}/driver.cu ${folder}/heap.cu ${folder}/loops.cu ${folder}/managed.cu
  ${folder}/memory.cu ${folder}/thrust.cu ${folder}/traps.cu)
set_target_properties(plain PROPERTIES UNITY_BUILD OFF CUDA_RESOLVE_DEVICE_SYMBOLS OFF)
lockstep_embed_ptx(plain)
target_compile_options(plain PRIVATE -Xcompiler=-g1)
target_link_libraries(plain PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,plain_relocatable>" ${CMAKE_DL_LIBS})
if(TARGET conjugate_gradient AND TARGET fft_filter)
  target_sources(plain PRIVATE ${folder}/libraries.cu)
  target_link_libraries(plain PRIVATE CUDA::cublas CUDA::cufft CUDA::cusparse)
  target_compile_definitions(lockstep_gpu_tests PRIVATE LOCKSTEP_PLAIN_HAS_LIBRARIES)
endif()
configure_file(${folder}/frameworks.py frameworks.py COPYONLY)

add_dependencies(lockstep_gpu_tests plain lockstep-solvers)
target_sources(lockstep_gpu_tests PRIVATE record/gpu_test.cpp)
