# The flags that every part of Lockstep is built with, and lockstep_library().

# Headers are included as <lockstep/FOLDER/...>, in the source tree as after installation.
set(LOCKSTEP_INCLUDE_DIR "${PROJECT_BINARY_DIR}/include")
file(MAKE_DIRECTORY "${LOCKSTEP_INCLUDE_DIR}/lockstep")
foreach(folder adopt api capture core fusion io ptx run solver strategies verify bench cli tests)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${LOCKSTEP_INCLUDE_DIR}/lockstep/${folder}" SYMBOLIC)
endforeach()

# Fast-math breaks bit identity. A project that fetches Lockstep may use it for its own code.
set(fast_math "[^ ]*(fast[-_]math|-Ofast|-funsafe-math|-ffinite-math)[^ ]*")
if(PROJECT_IS_TOP_LEVEL AND "${CMAKE_CXX_FLAGS} ${CMAKE_CUDA_FLAGS}" MATCHES "${fast_math}")
  message(FATAL_ERROR "Fast-math breaks bit identity: remove it from CXXFLAGS and CUDAFLAGS")
endif()
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(flags CMAKE_CXX_FLAGS CMAKE_CUDA_FLAGS CMAKE_CXX_FLAGS_${build_type} CMAKE_CUDA_FLAGS_${build_type})
  string(REGEX REPLACE "(-Xcompiler +)?${fast_math}" "" ${flags} "${${flags}}")
endforeach()

# What any program needs in order to include the headers.
add_library(lockstep_headers INTERFACE)
target_include_directories(lockstep_headers INTERFACE "$<BUILD_INTERFACE:${LOCKSTEP_INCLUDE_DIR}>")
target_compile_features(lockstep_headers INTERFACE cxx_std_20)
if(LOCKSTEP_HAS_CUDA AND CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know that nvcc has C++20
  target_compile_options(lockstep_headers INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
elseif(LOCKSTEP_HAS_CUDA)
  target_compile_features(lockstep_headers INTERFACE cuda_std_20)
endif()
target_compile_definitions(lockstep_headers INTERFACE LOCKSTEP_CUDA=$<BOOL:${LOCKSTEP_HAS_CUDA}>)
target_compile_options(lockstep_headers INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")

# What identical bits need: no contraction that the source does not spell out, and real FMA on the host.
set(host_flags -ffp-contract=off)
set(LOCKSTEP_X86 OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND host_flags -mavx2 -mfma)
  set(LOCKSTEP_X86 ON)
endif()
list(JOIN host_flags "," nvcc_host_flags)
add_library(lockstep_flags INTERFACE)
target_link_libraries(lockstep_flags INTERFACE lockstep_headers)
target_compile_options(lockstep_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-Xcompiler=${nvcc_host_flags}>")

if(LOCKSTEP_SANITIZE)
  # UBSan's checks of pointers, which overlap with AddressSanitizer's, would add half to the time of a build.
  set(LOCKSTEP_SANITIZER_FLAGS
    -fsanitize=address,undefined -fno-sanitize=alignment,null,pointer-overflow,vptr -fno-sanitize-recover=undefined)
  # With the default linker, most of a rebuild is linking.
  include(CheckLinkerFlag)
  foreach(linker mold lld gold)
    check_linker_flag(CXX -fuse-ld=${linker} LOCKSTEP_HAS_${linker})
    if(LOCKSTEP_HAS_${linker})
      add_link_options(-fuse-ld=${linker})
      break()
    endif()
  endforeach()
endif()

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

function(lockstep_sanitize target)
  if(LOCKSTEP_SANITIZE)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${LOCKSTEP_SANITIZER_FLAGS}>")
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC ${LOCKSTEP_SANITIZER_FLAGS})
  endif()
endfunction()

# For code that computes: unoptimised and under the sanitizers, its tests would take hours.
function(lockstep_always_optimise target)
  target_compile_options(${target} PRIVATE $<$<AND:$<BOOL:${LOCKSTEP_SANITIZE}>,$<COMPILE_LANGUAGE:CXX>>:-O1>)
endfunction()

# lockstep_program(NAME SOURCES ... LIBRARIES ...) makes an executable with Lockstep's flags.
function(lockstep_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE lockstep_flags fmt::fmt ${arg_LIBRARIES})
  lockstep_warnings(${name})
  lockstep_sanitize(${name})
endfunction()

# lockstep_library(NAME SOURCES ... [CUDA_SOURCES ...] [PUBLIC ...] [PRIVATE ...]) compiles one part of Lockstep into the
# objects of lockstep_NAME. api/CMakeLists.txt puts the parts into the archives that programs link.
function(lockstep_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;CUDA_SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(lockstep_${name} OBJECT ${arg_SOURCES})
  if(LOCKSTEP_HAS_CUDA AND arg_CUDA_SOURCES)
    target_sources(lockstep_${name} PRIVATE ${arg_CUDA_SOURCES})
  endif()
  set(device_sources ${arg_CUDA_SOURCES})
  list(FILTER device_sources INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${device_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(lockstep_${name} PUBLIC lockstep_headers ${arg_PUBLIC} PRIVATE lockstep_flags fmt::fmt ${arg_PRIVATE})
  lockstep_warnings(lockstep_${name})
  lockstep_sanitize(lockstep_${name})
endfunction()
