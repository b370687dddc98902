// Each audit provokes one kind of fault. docs/verify.md says what they find, and what they cannot.
#pragma once

#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {

/// Poisons the memory that an operation does not declare. It finds writes and reads outside its ranges.
Report ranges(const Subject& subject);

/// Runs single indices of each point kernel, on the host, with poison in all but the elements that they
/// declare. It is for the kernels whose code cannot prove their footprints.
Report footprints(const Subject& subject);

/// Runs the operations in orders that put every unordered pair both ways round. Where edges do not come from
/// ranges, it also finds unordered pairs that write the same bytes.
Report races(const Subject& subject);

/// Makes the kernel ahead of each programmatic dependent launch write late.
Report dependent_launches(const Subject& subject);

/// Finds a use of Odeint's t that the recorded step would freeze.
Report frozen_time(const Subject& subject);

/// Finds scratch that is read before it is written, and warns of arrays that carry over outside the state.
Report scratch(const Subject& subject);

}  // namespace lockstep::audit
