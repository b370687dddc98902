lockstep_library(io
  SOURCES case_file.cpp case_table.cpp files.cpp hdf5.cpp run_file.cpp
  PUBLIC lockstep_core
  PRIVATE HDF5::HDF5 tomlplusplus::tomlplusplus)
