lockstep_library(io
  SOURCES attribute_checksum.cpp axes.cpp blocks.cpp case_file.cpp case_table.cpp catalog.cpp file_kind.cpp file_lock.cpp
          files.cpp json_nesting.cpp output_file.cpp output_schedule.cpp run_file.cpp run_journal.cpp run_layout.cpp stored_run.cpp
          toml_nesting.cpp
          hdf5/attributes.cpp hdf5/copy.cpp hdf5/datasets.cpp hdf5/file.cpp hdf5/groups.cpp hdf5/text_heap.cpp
  PUBLIC lockstep_core
  PRIVATE HDF5::HDF5 nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# What takes time lies in HDF5 and the system.
target_compile_options(lockstep_io PRIVATE $<$<CONFIG:Release>:-O1>)
