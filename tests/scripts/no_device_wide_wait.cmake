# A wait for the whole device breaks a capture on another thread. Needs ROOT.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/sources.cmake")

foreach(folder IN LISTS folders)
  sources_of(${folder} files)
  list(FILTER files EXCLUDE REGEX "/capture/injected/")  # the recorder knows of every capture in its process
  # Embedded waits before it saves memory that any stream may be using, and before it lets go of CUPTI.
  list(FILTER files EXCLUDE REGEX "/capture/(guarded_capture|saved_device)|/core/cuda/driver")
  foreach(file IN LISTS files)
    file(STRINGS "${file}" lines REGEX "(cudaDevice|cudaThread|cuCtx)Synchronize")
    if(lines)
      message(SEND_ERROR "${file} waits for the whole device: ${lines}")
    endif()
  endforeach()
endforeach()
