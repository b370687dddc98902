#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// The last plan that the workload submits in its first step, cut as for `target`. A plan has the same form
/// at either place, so it is made on the host unless the workload needs a GPU.
Plan plan_of_first_step(const Registry& registry, const Workload& workload, Target target);

}  // namespace lockstep
