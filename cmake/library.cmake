# The flags that every part of Lockstep is built with, and lockstep_library().

# Headers are included as <lockstep/FOLDER/...>, in the source tree as after installation.
set(LOCKSTEP_INCLUDE_DIR "${PROJECT_BINARY_DIR}/include")
file(MAKE_DIRECTORY "${LOCKSTEP_INCLUDE_DIR}/lockstep")
foreach(folder api core io run solver strategies verify bench cli tests)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${LOCKSTEP_INCLUDE_DIR}/lockstep/${folder}" SYMBOLIC)
endforeach()

if("${CMAKE_CXX_FLAGS} ${CMAKE_CUDA_FLAGS}" MATCHES "fast[-_]math|-Ofast|-funsafe-math|-ffinite-math")
  message(FATAL_ERROR "Fast-math breaks bit identity: remove it from CXXFLAGS and CUDAFLAGS")
endif()

# What identical bits need: no contraction that the source does not spell out, and real FMA on the host.
set(host_flags -ffp-contract=off)
set(LOCKSTEP_X86 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND host_flags -mavx2 -mfma)
  set(LOCKSTEP_X86 ON)
endif()
list(JOIN host_flags "," nvcc_host_flags)

add_library(lockstep_flags INTERFACE)
target_include_directories(lockstep_flags INTERFACE "$<BUILD_INTERFACE:${LOCKSTEP_INCLUDE_DIR}>")
target_compile_features(lockstep_flags INTERFACE cxx_std_20)
if(LOCKSTEP_HAS_CUDA AND CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know that nvcc has C++20
  target_compile_options(lockstep_flags INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
elseif(LOCKSTEP_HAS_CUDA)
  target_compile_features(lockstep_flags INTERFACE cuda_std_20)
endif()
target_compile_definitions(lockstep_flags INTERFACE LOCKSTEP_CUDA=$<BOOL:${LOCKSTEP_HAS_CUDA}>)
target_compile_options(lockstep_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;--expt-relaxed-constexpr;-Xcompiler=${nvcc_host_flags}>")

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

function(lockstep_warnings target)
  # Vectors wider than the baseline's never cross a file's boundary, so their calling convention is no matter.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wpedantic;-Wno-psabi;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;-Xcompiler=-Wall,-Wextra>")
  if(LOCKSTEP_UNITY)  # GCC takes each file of a unity build for a header
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  endif()
  if(LOCKSTEP_WERROR)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
endfunction()

# lockstep_library(NAME SOURCES ... [CUDA_SOURCES ...] [PUBLIC ...] [PRIVATE ...]) makes lockstep_NAME.
function(lockstep_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;CUDA_SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(lockstep_${name} STATIC ${arg_SOURCES})
  if(LOCKSTEP_HAS_CUDA AND arg_CUDA_SOURCES)
    target_sources(lockstep_${name} PRIVATE ${arg_CUDA_SOURCES})
  endif()
  set(device_sources ${arg_CUDA_SOURCES})
  list(FILTER device_sources INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${device_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(lockstep_${name} PUBLIC lockstep_flags ${arg_PUBLIC} PRIVATE fmt::fmt ${arg_PRIVATE})
  lockstep_warnings(lockstep_${name})
  set_property(GLOBAL APPEND PROPERTY LOCKSTEP_LIBRARIES lockstep_${name})
endfunction()
