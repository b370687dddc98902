#pragma once

#include <lockstep/verify/audit/isolation.hpp>

namespace lockstep::audit {

/// A footprint for a range that has none.
struct Suggestion {
  Range range;
  bool is_written;
  std::string call;  ///< ".offsets({-1, 0, 1})"
};

/// Tries the usual footprints on each range of `op` that has none and whose array is among `written`, which
/// are those that the step writes. It finds nothing unless it finds them all.
std::vector<Suggestion> search_footprints(const Op& op, Isolation& isolation,
                                          const std::vector<Range>& written);

}  // namespace lockstep::audit
