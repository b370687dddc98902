#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep {

/// The last plan that the workload submits in its first step, cut as for `target`. A plan has the same form
/// at either place, so it is made on the host unless the workload needs a GPU.
Plan plan_of_first_step(const Registry& registry, const Workload& workload, Target target);

/// Compiles the plans of a built-in workload's first step for `kind`, so that a run finds them in the cache.
/// It runs no kernel, and leaves any error to that run.
void compile_ahead(const Registry& registry, const Workload& workload, const StrategyKind& kind);

}  // namespace lockstep
