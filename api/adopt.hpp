// An existing CUDA program: give its step and its state, and get every command of `lockstep` for it. It
// compiles as C++17. See docs/adopt.md.
#pragma once

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/core/error.hpp>

#if __cplusplus >= 202002L
#include <lockstep/api/program.hpp>
#endif

namespace lockstep {

/// Call it in place of the program's loop, and return what it returns.
int run_main(int argc, char** argv, Adopted adopted);

}  // namespace lockstep
