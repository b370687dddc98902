# lockstep.pc: the flags of lockstep::harness, in a form that both nvcc and the host's compiler accept.

set(files ${HDF5_C_LIBRARIES} ${OPENSSL_CRYPTO_LIBRARY})
foreach(target fmt::fmt TBB::tbb tomlplusplus::tomlplusplus CUDA::cudart_static)
  if(TARGET ${target})
    get_target_property(type ${target} TYPE)
    if(NOT type STREQUAL "INTERFACE_LIBRARY")
      get_target_property(file ${target} LOCATION)
      list(APPEND files "${file}")
    endif()
  endif()
endforeach()

set(pc_folders "")
set(pc_libraries "")
foreach(file IN LISTS files)
  if(file MATCHES "^(.*)/lib([^/]+)\\.(a|so[.0-9]*)$")
    list(APPEND pc_libraries "-l${CMAKE_MATCH_2}")
    if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      list(APPEND pc_folders "${CMAKE_MATCH_1}")
    endif()
  endif()
endforeach()
list(REMOVE_DUPLICATES pc_folders)
if(pc_folders)
  list(JOIN pc_folders ":" run_path)
  list(TRANSFORM pc_folders PREPEND -L)
  list(APPEND pc_folders "-Xlinker -rpath=${run_path}")
endif()
string(JOIN " " pc_dependencies ${pc_folders} ${pc_libraries} -ldl -lrt -lpthread)
set(pc_definitions "")
if(NOT LOCKSTEP_HAS_CUDA)
  set(pc_definitions " -DLOCKSTEP_CUDA=0")
endif()
file(RELATIVE_PATH pc_includes "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

file(CONFIGURE OUTPUT lockstep.pc @ONLY CONTENT [[
Name: lockstep
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${pcfiledir}/@pc_includes@@pc_definitions@
Libs: -L${pcfiledir}/.. -llockstep_harness @pc_dependencies@
]])
install(FILES "${PROJECT_BINARY_DIR}/lockstep.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
