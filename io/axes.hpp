// The values that --axis gives to the keys of a case.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace lockstep {

/// One choice of a value on each axis.
struct AxisPoint {
  std::vector<std::pair<std::string, std::string>> settings{};

  /// `base`, then its own, as for --set.
  [[nodiscard]] std::vector<std::string> overrides(std::vector<std::string> base) const;
  /// "key:value/key:value"
  [[nodiscard]] std::string label() const;
};

/// Every combination of the axes, each "key=a,b,c"; the last varies fastest. With none, one empty point.
std::vector<AxisPoint> points_of(const std::vector<std::string>& axes);

}  // namespace lockstep
