lockstep_library(verify
  SOURCES audit.cpp check.cpp difference.cpp hash_file.cpp locate.cpp verify.cpp
  PUBLIC lockstep_core
  PRIVATE nlohmann_json::nlohmann_json)
