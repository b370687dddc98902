#pragma once

#include <lockstep/verify/suite.hpp>

namespace lockstep {

/// What has not run is no pass. It throws unless something has run, each strategy of `asked` has on some
/// case, and, if the cases `were_named`, each of them has under one of those strategies. The error is an
/// `EnvironmentError` if this machine or build is the reason, and otherwise `NotSupported`.
void require_coverage(const Registry& registry, const Verification& verification,
                      const std::vector<std::string>& asked, bool were_named);

}  // namespace lockstep
