lockstep_library(verify
  SOURCES audit.cpp check.cpp difference.cpp first_plan.cpp hash_file.cpp locate.cpp suite.cpp verify.cpp
  PUBLIC lockstep_strategies
  PRIVATE nlohmann_json::nlohmann_json)
