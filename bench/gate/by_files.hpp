#pragma once

#include <lockstep/bench/gate/gate.hpp>

namespace lockstep {

/// For a program that is too old to take turns: runs `bench` of each twice, in the order base, head, head,
/// base, and compares their files as `compare` does.
GateOutcome compare_by_files(const GateRequest& request, Role too_old);

}  // namespace lockstep
