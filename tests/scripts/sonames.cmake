# A library is loaded by a name that exists, in each layout that toolkits have. Needs ROOT and WORK.
cmake_minimum_required(VERSION 3.25)
include("${ROOT}/cmake/loads.cmake")
set(CUDAToolkit_VERSION_MAJOR 13)

function(target_compile_definitions target scope soname folder)
  if(NOT soname STREQUAL "LIBRARY_SONAME=\"${wanted}\"" OR NOT folder STREQUAL "LIBRARY_FOLDER=\"${WORK}\"")
    message(SEND_ERROR "Expected ${wanted} in ${WORK}, but got ${soname} and ${folder}")
  endif()
endfunction()

# The arguments after `file` are links to it.
function(expect wanted file)
  file(REMOVE_RECURSE "${WORK}")
  file(WRITE "${WORK}/${file}" "")
  file(REAL_PATH "${WORK}" WORK)
  foreach(link IN ITEMS found.so ${ARGN})
    file(CREATE_LINK "${file}" "${WORK}/${link}" SYMBOLIC)
  endforeach()
  lockstep_loads(target LIBRARY "${WORK}/found.so")
endfunction()

expect(libcupti.so.13 libcupti.so.2025.3.1 libcupti.so.13)
expect(libcupti.so.13 libcupti.so.13)
expect(libcusolver.so.12 libcusolver.so.12.0.4.66 libcusolver.so.12)
expect(libnccl.so.2.28.3 libnccl.so.2.28.3)
