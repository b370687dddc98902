// A program of the C interface, in the terms of C++.
#pragma once

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/api/c.h>

namespace lockstep {

/// With zeros for the members that the caller's release lacks. Throws `InputError` for an unknown size.
lockstep_program whole_program(const lockstep_program* program);
/// All but the callbacks. Throws `InputError` for a bad program.
Adopted adopted_of(const lockstep_program& program, bool has_per_thread_stream);

}  // namespace lockstep
