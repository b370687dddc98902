#include <algorithm>
#include <map>
#include <tuple>

#include <lockstep/solver/teukolsky/physics/modes.hpp>

namespace lockstep::teukolsky {
namespace {

/// Two modes couple linearly exactly when their keys are equal.
std::tuple<int, int> coupling_key(const Equation& equation, Mode mode) {
  if (equation.a == 0) return {mode.m, mode.l};
  return {mode.m, equation.spin_weight == 0 ? mode.parity() : 0};
}

/// The cubic term sums each m and parity as a whole, so it needs them in one group even when a = 0.
std::tuple<int, int> group_key(const Equation& equation, Mode mode) {
  return equation.cubic() ? std::tuple{mode.m, mode.parity()} : coupling_key(equation, mode);
}

}  // namespace

std::vector<Mode> all_modes(const Equation& equation) {
  std::vector<Mode> modes;
  for (int index = equation.spin_weight * equation.spin_weight; index < equation.mode_count(); ++index) {
    modes.push_back(Mode::at(index));
  }
  return modes;
}

std::vector<ModeGroup> reachable_groups(const Equation& equation, const std::vector<Mode>& excited) {
  const std::vector<Mode> all = all_modes(equation);
  std::vector<Mode> reached;
  std::vector<bool> is_reached(equation.mode_count());
  const auto reach = [&](Mode mode) {
    if (!is_reached[mode.index()]) reached.push_back(mode);
    is_reached[mode.index()] = true;
  };
  for (const Mode mode : excited) reach(mode);
  for (std::size_t done = 0; done < reached.size() && reached.size() < all.size(); ++done) {
    const Mode mode = reached[done];
    for (const Mode other : all) {
      if (coupling_key(equation, other) == coupling_key(equation, mode)) reach(other);
    }
    // The selection rules of the Gaunt coefficients.
    for (std::size_t k = 0; equation.cubic() && k <= done; ++k) {
      const Mode partner = reached[k];
      const int m = mode.m + partner.m;
      for (int l = std::abs(mode.l - partner.l); l <= std::min(mode.l + partner.l, equation.l_max); l += 2) {
        if (std::abs(m) <= l) reach({l, m});
      }
    }
  }

  std::map<std::tuple<int, int>, ModeGroup> by_key;
  for (const Mode mode : all) {
    if (is_reached[mode.index()]) by_key[group_key(equation, mode)].push_back(mode);
  }
  std::vector<ModeGroup> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  std::stable_sort(groups.begin(), groups.end(),
                   [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return groups;
}

}  // namespace lockstep::teukolsky
