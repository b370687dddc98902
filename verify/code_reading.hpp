#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/ptx/analysis.hpp>
#include <lockstep/ptx/footprints.hpp>

namespace lockstep {

/// What the code of a workload's kernels says of its steps.
struct CodeReading {
  std::shared_ptr<const ptx::Analysis> analysis;
  std::string steps{};           ///< that it holds for: "every step", "steps 5 to 68"
  bool covers_all_steps = true;  ///< that were captured or recorded
  std::vector<RunArray> state{};
  std::vector<ptx::ProvedPlan::Proof> footprints{};
};

/// `plain` launches each operation in turn. A recording needs no GPU, nor does a plan that runs on the host.
/// Of an adopted step, it reads the steps that have been captured.
CodeReading read_code(const Workload& workload, StrategyKind plain);

}  // namespace lockstep
