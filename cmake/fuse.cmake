# Embeds the PTX of each architecture that a target is compiled for, and sets `architectures` to those.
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
  set(architectures "${architectures}" PARENT_SCOPE)
endfunction()

# lockstep_fuse(TARGET [SOURCE...]) lets fused-jit fuse the kernels of a target. It embeds the PTX of each architecture,
# from which footprints are derived. It also compiles the target's .cu files, or those that are named, a second time into
# LTO IR, and embeds that. Without CUDA it does nothing.
#
# The archive is the architecture, and then the size and the bytes of each fatbin, up to a size of 0. Each number has 8
# bytes, and each item starts at a multiple of 16.
function(lockstep_fuse target)
  if(NOT LOCKSTEP_HAS_CUDA)
    return()
  endif()
  set(sources ${ARGN})
  if(NOT sources)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cu$")
  endif()
  if(NOT sources)
    message(FATAL_ERROR "lockstep_fuse: ${target} has no .cu file; name the files that have its kernels")
  endif()

  lockstep_embed_ptx(${target})

  # IR for the oldest architecture links for every later one.
  string(REGEX MATCHALL "[0-9]+" architectures "${architectures}")
  list(SORT architectures COMPARE NATURAL)
  list(APPEND architectures 75)
  list(GET architectures 0 oldest)

  string(MAKE_C_IDENTIFIER "lockstep_ir_${target}" symbol)
  get_target_property(source_folder ${target} SOURCE_DIR)
  set(assembly "")
  set(fatbins "")
  foreach(source IN LISTS sources)
    list(LENGTH fatbins index)
    set(object ${symbol}_${index})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${source_folder}")
    set_property(SOURCE "${source}" TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_DEFINITIONS
      "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,${target}>:LOCKSTEP_IR=${symbol}>")
    add_library(${object} OBJECT EXCLUDE_FROM_ALL "${source}")
    set_target_properties(${object} PROPERTIES CUDA_ARCHITECTURES OFF EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
    target_compile_features(${object} PRIVATE "$<TARGET_PROPERTY:${target},COMPILE_FEATURES>")
    target_include_directories(${object} PRIVATE "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
    target_compile_definitions(${object} PRIVATE "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>" LOCKSTEP_IR_ONLY)
    target_compile_options(${object} PRIVATE
      "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,EXCLUDE,^-(lineinfo|G|Werror.*)$>"
      -rdc=true "-gencode=arch=compute_${oldest},code=lto_${oldest}" -w -Xcompiler=-O0)
    set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/${object}.fatbin")
    add_custom_command(OUTPUT "${fatbin}"
      COMMAND "${CMAKE_OBJCOPY}" -O binary -j __nv_relfatbin "$<TARGET_OBJECTS:${object}>" "${fatbin}"
      DEPENDS ${object} "$<TARGET_OBJECTS:${object}>"
      VERBATIM)
    list(APPEND fatbins "${fatbin}")
    string(APPEND assembly ".balign 16\n.quad 2f - 1f\n.balign 16\n1: .incbin \"${fatbin}\"\n2:\n")
  endforeach()

  set(archive "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  set(assembly ".pushsection .rodata\n.balign 16\n.globl ${symbol}\n${symbol}: .quad ${oldest}\n${assembly}.balign 16\n.quad 0\n.popsection\n")
  string(REPLACE "\"" "\\\"" assembly "${assembly}")
  string(REPLACE "\n" "\\n" assembly "${assembly}")
  file(GENERATE OUTPUT "${archive}" CONTENT "__asm__(\"${assembly}\");\n")
  set_source_files_properties("${archive}" TARGET_DIRECTORY ${target} PROPERTIES
    OBJECT_DEPENDS "${fatbins}" SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-lto)
  target_sources(${target} PRIVATE "${archive}" ${fatbins})
  # Contraction would join the arithmetic of two operations once they are in one kernel, and change the bits.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false>")
endfunction()
