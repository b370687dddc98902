lockstep_library(captured
  SOURCES advice.cpp chain_code.cpp chains.cpp cycle.cpp geometry.cpp kernel_text.cpp loaded_program.cpp places.cpp
          recipe.cpp renaming.cpp search.cpp store_pairs.cpp strands.cpp tile_code.cpp tile_layout.cpp tile_model.cpp tile_stage.cpp tile_tables.cpp tiles.cpp
          transfers.cpp trial.cpp
  PUBLIC lockstep_core
  PRIVATE Boost::headers)
lockstep_always_optimise(lockstep_captured)
