#pragma once

#include <lockstep/verify/audit/stepper.hpp>

namespace lockstep::audit {

/// A stepper that can tell what two unordered operations have in common.
class PairTrial : public Stepper {
 public:
  using Stepper::Stepper;

 protected:
  /// All that they wait for must have run. It tries each alone and after the other, and then puts the memory
  /// back. If their order `changes_state`, that is a race even if no shared memory is found.
  std::optional<Finding> try_pair(const Op& a, const Op& b, bool changes_state);

 private:
  Contents after(const Op& op, const Contents& start);
  std::optional<Finding> common_write(const Op& a, const Op& b);
  /// A block that `writer` changes, and on which the result of `reader` depends.
  const Region* common_read(const Op& writer, const Op& reader);

  Regions regions_;
  Contents start_;
};

}  // namespace lockstep::audit
