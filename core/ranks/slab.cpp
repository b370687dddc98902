#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/slab.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {

Slab Slab::of(std::int64_t points, const Ranks& ranks, int halo) {
  const auto start = [&](std::int64_t rank) { return points * rank / ranks.count(); };
  const auto [left, right] = ranks.neighbours();
  return {start(ranks.index()), start(ranks.index() + 1) - start(ranks.index()), left == nobody ? 0 : halo,
          right == nobody ? 0 : halo};
}

void require_points_for_ranks(const std::string& key, std::int64_t points, const Ranks& ranks, int reach) {
  const std::int64_t most = std::max<std::int64_t>(points / reach, 1);
  if (ranks.count() <= most) return;
  throw InputError(
      fmt::format("{} = {} can be split over at most {}, not {}: each must own the {} points of a halo; use "
                  "fewer ranks or a larger grid",
                  key, points, counted(most, "rank"), ranks.count(), reach));
}

}  // namespace lockstep
