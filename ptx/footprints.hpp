// The footprints of a user's point kernels, proved or derived from their code.
#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep::ptx {

struct ProvedPlan {
  /// What the code says of one operation's declaration.
  struct Proof {
    enum class Result {
      holds,
      fails,
      may_keep,   ///< a range that is declared as overwritten is not sure to be
      undecided,  ///< some address is not known
      no_code,
    };

    std::string operation;
    Result result;
    std::string reason{};  ///< unless it holds
  };

  /// In which every footprint holds in every step. Where the code gives one that the plan lacks, it has that.
  /// An operation for which that is not possible has none.
  Plan plan;
  std::vector<Proof> proofs{};  ///< of the operations that declare any
};

enum class WithoutCode { drop_footprints, trust_footprints };

/// `arrays` are those of the solver, which no range need name.
ProvedPlan prove_footprints(const Plan& plan, const std::vector<std::shared_ptr<Buffer>>& arrays,
                            WithoutCode policy);

}  // namespace lockstep::ptx
