lockstep_library(ptx
  SOURCES accesses.cpp analysis.cpp byte_set.cpp footprints.cpp functors.cpp hazards.cpp index_offsets.cpp kernel.cpp
          loaded_code.cpp memory.cpp races.cpp races_of_blocks.cpp roles.cpp spans.cpp intervals.cpp
          rewrite/body.cpp rewrite/branches.cpp rewrite/editable.cpp rewrite/evaluate.cpp rewrite/flow.cpp
          rewrite/integers.cpp rewrite/known_registers.cpp rewrite/known_value.cpp rewrite/rounding.cpp rewrite/some_blocks.cpp
          rewrite/specialize.cpp rewrite/staging_probe.cpp rewrite/uniform_work.cpp rewrite/unstaged.cpp
          code/arguments.cpp code/body.cpp code/declaration.cpp code/fatbin.cpp code/module.cpp code/tokens.cpp
          threads/algebra.cpp threads/algebra_divisions.cpp threads/arrange.cpp threads/emitter.cpp
          threads/emitter_integers.cpp threads/emitter_memory.cpp threads/formula.cpp threads/group.cpp
          threads/integers.cpp threads/machine_control.cpp threads/machine_groups.cpp threads/machine_memory.cpp
          threads/slice.cpp threads/value.cpp
  PUBLIC lockstep_core
  PRIVATE Boost::headers)
lockstep_always_optimise(lockstep_ptx)
