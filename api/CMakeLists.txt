lockstep_library(api SOURCES embedded.cpp program.cpp PUBLIC lockstep_cli)
set_target_properties(lockstep_api PROPERTIES EXPORT_NAME lockstep)
add_library(lockstep::lockstep ALIAS lockstep_api)
