// How an adopted step reaches each strategy: called, captured anew each time, or replayed.
#pragma once

#include <lockstep/adopt/adopted_program.hpp>
#include <lockstep/adopt/run.hpp>

namespace lockstep::adopt {

using SharedProgram = std::shared_ptr<AdoptedProgram>;

/// The program must have been recorded, unless the target leaves it unexamined. Throws `NotSupported` if the
/// target cannot take its steps.
std::unique_ptr<StepSource> steps_for(const Target& target, const SharedProgram& program);

}  // namespace lockstep::adopt
