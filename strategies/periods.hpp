// Finds what repeats in a loop of captured steps. None of it needs a GPU.
#pragma once

#include <lockstep/fusion/captured/loaded_program.hpp>

namespace lockstep {

/// Consecutive steps of a loop.
struct Periods {
  /// With the same kernels, grids and pointers. The first says which arguments vary among them.
  std::vector<captured::Pass> passes{};
  std::int64_t count = 0;  ///< of periods, which take `passes` in turn
  std::int64_t steps = 1;  ///< in a period
  Plan rest{};             ///< what follows them, and is too little to be fused
  /// It is one stretch of steps before or after the periods of a loop, which would take much of its time.
  bool is_a_remainder = false;

  /// Equal for two if one fused program serves both.
  [[nodiscard]] std::string key(ptx::Memory& memory) const;
};

/// It adds the arrays that the operations name to `memory`.
std::vector<Periods> periods_of(const Loop& loop, ptx::Memory& memory);

}  // namespace lockstep
