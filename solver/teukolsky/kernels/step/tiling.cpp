#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/teukolsky/kernels/step/tiling.hpp>

namespace lockstep::teukolsky {
namespace {

std::span<const StepCode> code_for(const Processor& processor) {
  if (processor.vector_lanes == 0) return gpu_step_code();
#ifdef __x86_64__
  if (processor.vector_lanes == 8) return avx512_step_code();
#endif
  return baseline_step_code();
}

/// Whether it has the problem's terms. Without the cubic term it may take only some of the groups.
bool suits(const StepTraits& traits, const Problem& problem, const TileSize& fixed) {
  const Tables& tables = problem.outline();
  const Latitudes& at = tables.latitudes;
  if (traits.spin != (tables.spin != 0) || traits.cubic != tables.cubic() ||
      (tables.damped() && !traits.damping) || (!problem.sources().empty() && !traits.sources) ||
      traits.adaptive != problem.spec().tolerance.has_value())
    return false;
  if (traits.holds == Holds::mode) return true;
  if (fixed.general) return false;
  if (traits.holds == Holds::trio &&
      (at.pairs != Trio::pairs || traits.symmetric != (at.symmetric != 0) ||
       (traits.one_sign && at.lowest != 1) || (fixed.columns != 0 && fixed.columns != Trio::columns)))
    return false;
  return !traits.cubic ||
         (problem.groups().front().size <= traits.largest && at.highest <= traits.highest_order);
}

/// The steps that a launch may take.
std::pair<int, int> step_range(const Job& for_chains, const Job& for_tiles) {
  const Job& job = for_chains.groups.empty() ? for_tiles : for_chains;
  if (job.traits().adaptive) return {1, 1};
  if (job.fixed.steps != 0) return {job.fixed.steps, job.fixed.steps};
  if (!job.traits().on_vectors) return {1, longest_launch};
  // On a CPU, as many as keep the halo of a tile within a sixteenth.
  const auto tiles = for_chains.groups.empty() ? Tiles::fit(job, 1) : std::nullopt;
  const int steps = tiles ? std::clamp(tiles->narrowest() / (32 * job.halo(1)), 1, 4) : 1;
  return {steps, steps};
}

}  // namespace

/// More steps in a launch save loads, stores and launches, and widen the halos.
std::optional<Tiling> Tiling::fastest(const Job& for_chains, const Job& for_tiles) {
  std::optional<Tiling> best;
  double least = std::numeric_limits<double>::infinity();
  const auto [fewest, most] = step_range(for_chains, for_tiles);
  for (int steps = fewest; steps <= most; ++steps) {
    Tiling tiling;
    tiling.steps_ = steps;
    if (!for_chains.groups.empty() && !(tiling.chains_ = Chains::fit(for_chains, steps))) break;
    if (!for_tiles.groups.empty() && !(tiling.tiles_ = Tiles::fit(for_tiles, steps))) break;
    const double cost =
        (tiling.chains_ ? tiling.chains_->cost() : 0) + (tiling.tiles_ ? tiling.tiles_->cost(steps) : 0);
    if (cost / steps >= least) continue;
    least = cost / steps;
    best = std::move(tiling);
  }
  return best;
}

std::variant<Tiling, std::string> Tiling::choose(const Problem& problem, const Processor& processor,
                                                 const TileSize& fixed) {
  std::vector<const StepCode*> suited;
  for (const StepCode& code : code_for(processor)) {
    if (suits(code.traits, problem, fixed)) suited.push_back(&code);
  }
  const std::span<const Group> all = problem.groups();
  const auto job = [&](const StepCode* code, std::span<const Group> groups) {
    return Job{&problem, code, processor, fixed, groups};
  };
  for (std::size_t i = 0; i < suited.size(); ++i) {
    const StepTraits& traits = suited[i]->traits;
    const auto too_large = static_cast<std::size_t>(std::ranges::count_if(all, [&](const Group& group) {
      return traits.holds != Holds::group || group.size > traits.largest;
    }));
    // On a CPU, a thread of any group is faster than the general kernel.
    if (too_large > 0 && traits.on_vectors && i + 2 < suited.size()) continue;
    const StepCode* chained = traits.holds == Holds::group ? suited.back() : suited[i];
    if (auto tiling = fastest(job(chained, all.first(too_large)), job(suited[i], all.subspan(too_large))))
      return *std::move(tiling);
  }
  return fmt::format(
      "the step kernel cannot cut {} with {} into blocks that have {} of shared memory and one thread for "
      "each mode, on {}; lower equation.l_max, {}or use another strategy",
      counted(problem.outline().points, "point"), counted(problem.outline().slot_count, "mode"),
      in_bytes(static_cast<double>(processor.shared_bytes)),
      counted(processor.units, processor.vector_lanes == 0 ? "multiprocessor" : "thread"),
      problem.outline().points < Chains::fewest_points
          ? fmt::format("use at least {} points, ", Chains::fewest_points)
          : "");
}

void Tiling::allocate(Place place) {
  if (chains_) chains_->allocate(place);
}

std::vector<Op> Tiling::launch(const Op& op, const StepArgs& args) const {
  std::vector<Op> ops;
  if (chains_) chains_->add_launch(ops, op, args);
  if (tiles_) ops.emplace_back(op).what = tiles_->kernel(args);
  return ops;
}

}  // namespace lockstep::teukolsky
