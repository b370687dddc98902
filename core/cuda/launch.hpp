#pragma once

#include <cuda_runtime_api.h>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::cuda {

/// Lets the kernel have the shared memory that its shape asks for. Launches and graph nodes both need it.
void allow_shared_memory(const Kernel& kernel);

/// With `dependent`, a kernel may be scheduled while the previous one still runs. This is programmatic
/// dependent launch, which needs compute capability 9.0 or later.
enum class Ordering { serial, dependent };

/// Queues one operation. A barrier queues nothing, since a stream is ordered already.
void launch(const Op& op, cudaStream_t stream, Counters& counters, Ordering ordering = Ordering::serial);

}  // namespace lockstep::cuda
