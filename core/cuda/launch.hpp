#pragma once

#include <cuda_runtime_api.h>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep::cuda {

/// Lets the kernel have the shared memory that its shape asks for. Launches and graph nodes both need it.
void allow_shared_memory(const Kernel& kernel);

/// With `dependent`, a kernel may be scheduled while the previous one still runs. This is programmatic
/// dependent launch, and applies only to an operation that `waits_on_device`.
enum class Ordering { serial, dependent };

/// Whether it is a `Kernel` that was compiled for compute capability 9.0 or later.
bool waits_on_device(const Op& op);
/// Why dependent launch would change nothing in the plan, if it would not.
std::optional<std::string> dependent_launch_refusal(const Plan& plan);

/// Queues one operation. A barrier queues nothing, since a stream is ordered already.
void launch(const Op& op, cudaStream_t stream, Counters& counters, Ordering ordering = Ordering::serial);

}  // namespace lockstep::cuda
