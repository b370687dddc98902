#pragma once

#include <lockstep/ptx/kernel.hpp>

namespace lockstep::ptx {

/// The code of a kernel in this program or in a library that it has loaded, for a GPU of this compute
/// capability, or for the newest if that is 0. NVIDIA's own libraries are not searched. Any thread may call
/// it.
std::shared_ptr<const Kernel> kernel_in_process(const std::string& symbol, int capability);

/// Of the current GPU; 0 if there is none.
int current_capability();

}  // namespace lockstep::ptx
