// Messages between ranks, as operations of a plan. By MPI they wait for the host, so no graph can hold them;
// by the ranks' `device_link` they can be captured. The ranks must outlive the plans.
#pragma once

#include <lockstep/core/plan.hpp>
#include <lockstep/core/ranks/slab.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// Refreshes the `width` points of halo next to the owned ones, in one or two arrays whose rows of the slab's
/// points lie `pitch` apart. It packs, swaps one message with each neighbour, and unpacks.
Segment halo_exchange(const Ranks& ranks, const Neighbours& with, const Slab& slab, int width,
                      const std::vector<Array<double>>& arrays, std::int64_t pitch);

/// Fills `all` with each rank's `mine` in turn.
Segment gather_from_ranks(const Ranks& ranks, const Array<double>& mine, const Array<double>& all);

/// Why plans that hold these cannot run on `target`, where that is known before they are made.
std::optional<std::string> exchange_refusal(const Ranks& ranks, const Target& target);

}  // namespace lockstep
