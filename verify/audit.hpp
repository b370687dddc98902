// Looks on purpose for the faults that a comparison of strategies would find only by luck.
#pragma once

#include <lockstep/core/workload.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep {

/// Of the checks that come from reading the kernels.
inline constexpr const char* code_name = "code";

struct Audit {
  std::vector<Check> checks;
  std::optional<Finding> fault{};  ///< the first, which ends the audit
  std::string captures{};          ///< what those of a user's launch code have covered
};

/// Runs every audit that applies, at each of `places` where the case can run. A built-in workload is audited
/// on a reduced grid, and at one place. `for_a_run`, a user's solver takes no more steps than its case has.
Audit audit_case(const Registry& registry, const NamedCase& subject, const std::vector<Place>& places,
                 bool for_a_run = false);

}  // namespace lockstep
