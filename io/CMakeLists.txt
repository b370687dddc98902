lockstep_library(io
  SOURCES axes.cpp case_file.cpp case_table.cpp catalog.cpp files.cpp hdf5.cpp output_schedule.cpp run_file.cpp run_layout.cpp
  PUBLIC lockstep_core
  PRIVATE HDF5::HDF5 tomlplusplus::tomlplusplus)
