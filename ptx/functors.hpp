// The kernels and arrays of a plan, in the terms of an analysis.
#pragma once

#include <lockstep/core/plan.hpp>
#include <lockstep/ptx/memory.hpp>

namespace lockstep::ptx {

/// With the code for the current GPU, or for the newest if there is none.
Launch launch_of(const lockstep::Kernel& functor);

/// The memory at one place, which finds CUDA's allocations on the current GPU as they are asked for.
std::shared_ptr<Memory> memory_at(Place place);

/// Adds an array, which the memory then keeps alive. Borrowed device memory is left to be found, since it may
/// be only part of an allocation.
void add_buffer(Memory& memory, const std::shared_ptr<Buffer>& buffer);
void add_buffers_of(Memory& memory, const Op& op);

}  // namespace lockstep::ptx
