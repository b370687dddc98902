// Where a program's own code calls into CUDA.
#pragma once

#include <lockstep/core/support/call_stack.hpp>

namespace lockstep {

/// The outermost function of a CUDA library, such as cublasSdot_v2; empty if there is none.
std::string library_call(const std::vector<CallStack::Frame>& frames);

/// "at solver.cu:41", or without debug information "in residual". It is empty for a stripped program, or if
/// addr2line is not installed. It starts a process.
std::string call_site(const std::vector<CallStack::Frame>& frames);

}  // namespace lockstep
