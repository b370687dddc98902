// The hash by which a resumed run or a sweep notices that a user's solver has changed.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/capture/recording.hpp>

namespace lockstep::adopt {

/// Of this program's file, of the plan and the arrays of a `solver` that has not run, and of the first
/// launches of `recording`, which may be null. It leaves out addresses, and the number of steps unless the
/// solver has asked its `settings` for that.
std::string identity_of(const Solver& solver, const Settings& settings, const capture::Recording* recording);

/// The SHA-256 of this executable.
const std::string& hash_of_program();

}  // namespace lockstep::adopt
