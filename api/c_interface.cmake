# lockstep::c, the harness as a shared library. It exports only the C interface, so that its CUDA runtime meets no other.

foreach(library adopt bench build_info capture captured cli core embedded fusion io no_mpi ptx run strategies verify)
  set_target_properties(lockstep_${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(lockstep_${library} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition;-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=>")
endforeach()

# A static dependency is seldom compiled with -fPIC, and would then fail the whole build.
set(by_default ${PROJECT_IS_TOP_LEVEL})
set(dependencies "${HDF5_C_LIBRARIES};${OPENSSL_CRYPTO_LIBRARY}")
foreach(target fmt::fmt tomlplusplus::tomlplusplus)
  get_target_property(type ${target} TYPE)
  list(APPEND dependencies ${type})
endforeach()
if(dependencies MATCHES "STATIC_LIBRARY|(hdf5|crypto)[^/;]*(\\.a|-static)(;|$)")
  set(by_default OFF)
endif()
option(LOCKSTEP_C "Build the C interface, which the Python package calls" ${by_default})
if(NOT LOCKSTEP_C)
  return()
endif()

add_library(lockstep_c SHARED c.cpp c_embedded.cpp c_program.cpp c_session.cpp)
set_target_properties(lockstep_c PROPERTIES EXPORT_NAME c CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
add_library(lockstep::c ALIAS lockstep_c)
target_include_directories(lockstep_c INTERFACE "$<BUILD_INTERFACE:${LOCKSTEP_INCLUDE_DIR}>")
target_link_libraries(lockstep_c PRIVATE lockstep_harness fmt::fmt)
target_link_options(lockstep_c PRIVATE LINKER:--exclude-libs,ALL)
lockstep_warnings(lockstep_c)
lockstep_sanitize(lockstep_c)
