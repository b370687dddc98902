# Finds the libraries, and names all that are missing at once. A build downloads nothing.

set(missing "")
macro(lockstep_find package debian conda)
  find_package(${package} ${ARGN} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND missing "${package} (apt: ${debian}, conda-forge: ${conda})")
  endif()
endmacro()

lockstep_find(Boost libboost-dev libboost-devel 1.74 CONFIG)
lockstep_find(CLI11 libcli11-dev cli11 CONFIG)
lockstep_find(Eigen3 libeigen3-dev eigen CONFIG)
lockstep_find(HDF5 libhdf5-dev hdf5 1.10.7 COMPONENTS C)
lockstep_find(OpenMP g++ cxx-compiler COMPONENTS CXX)
lockstep_find(OpenSSL libssl-dev openssl COMPONENTS Crypto)
lockstep_find(benchmark libbenchmark-dev benchmark CONFIG)
lockstep_find(fmt libfmt-dev fmt CONFIG)
lockstep_find(nlohmann_json nlohmann-json3-dev nlohmann_json CONFIG)
lockstep_find(tomlplusplus libtomlplusplus-dev tomlplusplus CONFIG)
if(LOCKSTEP_TESTS)
  lockstep_find(GTest "libgtest-dev libgmock-dev" "gtest gmock" CONFIG)
endif()

if(missing)
  list(JOIN missing "\n  " missing)
  message(FATAL_ERROR "These libraries are missing:\n  ${missing}\n"
                      "Install them, or name the folders that hold them in CMAKE_PREFIX_PATH.")
endif()
