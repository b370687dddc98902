# The Python package, on the library of this build. scripts/test-pip checks its installation.

# An interpreter cannot load a library that was built with AddressSanitizer.
if(PROJECT_IS_TOP_LEVEL AND LOCKSTEP_C AND NOT LOCKSTEP_SANITIZE)
  set(python "${CMAKE_COMMAND}" -E env "LOCKSTEP_BUILD_DIR=${PROJECT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/scripts/python.sh")
  add_test(NAME Python.Interface COMMAND ${python} interface)
  file(GLOB files CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/python/gpu/test_*.py")
  foreach(file IN LISTS files)
    string(REGEX REPLACE [[.*/test_(.*)\.py]] [[gpu.Python.\1]] name "${file}")
    add_test(NAME ${name} COMMAND ${needs_gpu} ${python} gpu "${file}")
    set_tests_properties(${name} PROPERTIES LABELS gpu COST 300 SKIP_RETURN_CODE 77)
  endforeach()
endif()
