# Lists the C++ and CUDA files under ROOT/FOLDER.
function(sources_of folder result)
  file(GLOB_RECURSE files "${ROOT}/${folder}/*.[ch]pp" "${ROOT}/${folder}/*.cu" "${ROOT}/${folder}/*.cuh")
  if(NOT files)
    message(FATAL_ERROR "${ROOT}/${folder} holds no source")
  endif()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

set(folders core io ptx capture adopt fusion run solver strategies verify bench cli api)
