// Finds what repeats in a loop of captured steps. None of it needs a GPU.
#pragma once

#include <lockstep/fusion/captured/loaded_program.hpp>

namespace lockstep {

/// Consecutive steps of a loop.
struct Periods {
  /// With the same kernels, grids and pointers. The first says which arguments vary among them.
  std::vector<captured::Pass> passes{};
  std::int64_t count = 0;  ///< of periods, which take `passes` in turn
  Plan rest{};             ///< what follows them, and does not repeat

  /// Equal for two if one fused program serves both.
  [[nodiscard]] std::string key(ptx::Memory& memory) const;
};

/// It adds the arrays that the operations name to `memory`.
std::vector<Periods> periods_of(const Loop& loop, ptx::Memory& memory);

}  // namespace lockstep
