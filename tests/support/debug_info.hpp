// Calls from a file that has debug information in every build. Each function returns the line of its call.
#pragma once

#include <lockstep/core/support/call_stack.hpp>

struct CUstream_st;

namespace lockstep::test::debug_info {

int take_stack(CallStack& stack);
/// Calls cudaStreamSynchronize. Only a build with CUDA has it.
int wait_for(CUstream_st* stream);

}  // namespace lockstep::test::debug_info
