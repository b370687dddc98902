# Embeds the PTX of each architecture that a target is compiled for.
function(lockstep_embed_ptx target)
  get_target_property(architectures ${target} CUDA_ARCHITECTURES)
  if(architectures MATCHES "^(native|all|all-major)$")
    string(TOUPPER "${architectures}" list)
    string(MAKE_C_IDENTIFIER "CMAKE_CUDA_ARCHITECTURES_${list}" list)
    set(architectures "${${list}}")
  endif()
  if(architectures)
    list(TRANSFORM architectures REPLACE "-real$" "")
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  else()  # the project passes -gencode itself
    get_target_property(options ${target} COMPILE_OPTIONS)
    string(REGEX MATCHALL "arch=compute_[0-9]+[af]?" architectures "${CMAKE_CUDA_FLAGS};${options}")
    foreach(architecture IN LISTS architectures)
      string(REPLACE "arch=" "" architecture ${architecture})
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=${architecture}$<COMMA>code=${architecture}>")
    endforeach()
  endif()
endfunction()

# lockstep_fuse(TARGET) lets fused-jit fuse the functors of a target. It embeds their PTX, from which footprints are
# derived and fused kernels are made. Without CUDA it does nothing.
function(lockstep_fuse target)
  if(NOT LOCKSTEP_HAS_CUDA)
    return()
  endif()
  lockstep_embed_ptx(${target})
  target_compile_definitions(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:LOCKSTEP_FUSE>")
  # Contraction could round a functor in one way in its own kernel, and in another in the copy that is fused.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false>")
endfunction()
