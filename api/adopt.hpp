// An existing CUDA program: give its step and its state, and get every command of `lockstep` for it. Link
// lockstep::harness. See docs/adopt.md.
#pragma once

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/api/program.hpp>

namespace lockstep {

/// Call it in place of the program's loop, and return what it returns.
inline int run_main(int argc, char** argv, Adopted adopted) {
  return run_main(argc, argv, std::vector<Definition>{definition_of(std::move(adopted))});
}

}  // namespace lockstep
