#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <fmt/format.h>

#include <lockstep/core/support/text.hpp>
#include <lockstep/solver/teukolsky/kernels/step/tiling.hpp>

namespace lockstep::teukolsky {
namespace {

/// Each edge of a block has two threads of its own.
constexpr int fewest_columns = 4;

std::span<const StepCode> code_for(const Processor& processor) {
  if (processor.vector_lanes == 0) return gpu_step_code();
#ifdef __x86_64__
  if (processor.vector_lanes == 8) return avx512_step_code();
#endif
  return baseline_step_code();
}

bool can_take(const StepTraits& traits, const Problem& problem) {
  const Tables& tables = problem.outline();
  const Latitudes& at = tables.latitudes;
  if (traits.trios && (at.pairs != Trio::pairs || !problem.sources().empty() ||
                       traits.symmetric != (at.symmetric != 0) || (traits.one_sign && at.lowest != 1)))
    return false;
  return traits.spin == (tables.spin != 0) && traits.cubic == tables.cubic() &&
         (traits.damping || !tables.damped()) && problem.groups().front().size <= traits.largest &&
         at.highest <= traits.highest_order;
}

/// Each trio takes the largest group that is left, then groups of one from the end.
std::vector<Trio> pack_trios(const std::vector<Group>& groups) {
  std::vector<Trio> trios;
  for (auto next = groups.begin(), end = groups.end(); next != end;) {
    const Group& first = *next++;
    Trio trio{{first.first_slot, first.first_slot, first.first_slot}, first.size, first.size};
    std::iota(trio.slots.begin(), trio.slots.begin() + first.size, first.first_slot);
    while (trio.live < 3 && next != end && (end - 1)->size == 1)
      trio.slots.at(trio.live++) = (--end)->first_slot;
    trios.push_back(trio);
  }
  return trios;
}

int or_else(int fixed, int chosen) { return fixed != 0 ? fixed : chosen; }

}  // namespace

int Tiling::halo(int steps) const { return steps * problem_->reach(); }

/// Points in a tile of the largest group, which has the fewest lanes.
int Tiling::narrowest() const {
  return size_.cluster * size_.columns * code_->traits.lanes(problem_->groups().front().size);
}

bool Tiling::owns_points(int steps) const {
  return Tile::stride(narrowest(), halo(steps), code_->traits.lanes(1)) > 0;
}

int Tiling::bands() const {
  if (code_->traits.trios) return static_cast<int>(pack_trios(problem_->groups()).size());
  return code_->traits.cubic ? problem_->outline().group_count : 1;
}

int Tiling::rows() const { return code_->traits.trios ? 3 * bands() : problem_->outline().slot_count; }

int Tiling::threads() const { return size_.columns * bands(); }

std::size_t Tiling::shared_bytes() const {
  const StepTraits& traits = code_->traits;
  int doubles = 0;
  for (const Group& group : problem_->groups()) {
    const SharedLayout layout(size_.columns, traits.lanes(group.size), traits.cubic ? rows() : group.size,
                              problem_->outline().latitudes, traits.trios);
    doubles = std::max(doubles, layout.size());
  }
  return doubles * sizeof(double);
}

int Tiling::tiles(int group_size, int steps) const {
  const int lanes = code_->traits.lanes(group_size);
  const int width = size_.cluster * size_.columns * lanes;
  return Tile::count(problem_->outline().points, width, Tile::stride(width, halo(steps), lanes));
}

int Tiling::blocks(int steps) const {
  if (code_->traits.cubic) return tiles(1, steps) * size_.cluster;
  int count = 0;
  for (const Group& group : problem_->groups()) count += tiles(group.size, steps);
  return count;
}

/// More steps in a launch save loads, stores and launches, and widen the halo. Times are in units of one
/// step of a full multiprocessor.
int Tiling::best_steps(const Processor& processor) const {
  const double load_and_store = code_->traits.cubic ? 0.25 : 1.0;
  const double launch = code_->traits.cubic ? 0.4 : 1.5;
  const int resident = processor.units * std::max(code_->traits.threads / threads(), 1);
  int best = 1;
  double least = std::numeric_limits<double>::infinity();
  for (int steps = 1; steps <= longest_launch && owns_points(steps); ++steps) {
    const double load = 1.0 * blocks(steps) / resident;
    // Many waves overlap at their ends, and a block that has its multiprocessor to itself runs faster.
    const double waves = load > 4                                 ? load + 0.5
                         : load < 1 && resident > processor.units ? 0.45 + 0.55 * load
                                                                  : std::ceil(load);
    const double time = (launch + waves * (load_and_store + steps)) / steps;
    if (time < least) best = steps;
    least = std::min(least, time);
  }
  return best;
}

void Tiling::size_for_gpu(const Processor& processor, const TileSize& fixed) {
  const StepTraits& traits = code_->traits;
  size_.columns = or_else(fixed.columns, traits.columns);
  if (size_.columns == 0) {
    // Whole warps where there is room for them.
    const auto narrower = [](int columns) { return columns > 32 ? (columns - 1) / 32 * 32 : columns - 1; };
    size_.columns = narrower(traits.threads / bands() + 1);
    while (size_.columns > fewest_columns && shared_bytes() > processor.shared_bytes)
      size_.columns = narrower(size_.columns);
  }
  size_.cluster = or_else(fixed.cluster, 1);
  while (fixed.cluster == 0 && traits.cubic && size_.cluster < processor.cluster_blocks &&
         narrowest() < 40 * halo(1))
    size_.cluster *= 2;
  size_.steps = fixed.steps != 0 ? fixed.steps : best_steps(processor);
}

void Tiling::size_for_cpu(const Processor& processor, const TileSize& fixed) {
  const Tables& tables = problem_->outline();
  // A sweep can be of any length, but every thread should get several. With the cubic term the whole tile is
  // alive at once, and has to fit the second-level cache.
  const std::int64_t share = std::int64_t{tables.points} * tables.group_count / (4 * processor.units);
  const int points = code_->traits.cubic ? 128 : static_cast<int>(std::clamp<std::int64_t>(share, 256, 2048));
  size_.cluster = or_else(fixed.cluster, 1);
  size_.columns = or_else(fixed.columns, points / code_->traits.lanes(1));
  size_.steps = or_else(fixed.steps, std::clamp(narrowest() / (32 * halo(1)), 1, 4));
}

bool Tiling::works_on(const Processor& processor) const {
  const StepTraits& traits = code_->traits;
  return size_.columns >= fewest_columns && (!traits.trios || traits.columns == size_.columns) &&
         threads() <= traits.threads && (traits.cubic || size_.cluster == 1) && owns_points(size_.steps) &&
         (processor.vector_lanes != 0 || shared_bytes() <= processor.shared_bytes);
}

std::variant<Tiling, std::string> Tiling::choose(const Problem& problem, const Processor& processor,
                                                 TileSize fixed) {
  std::string reason = fmt::format(
      "equation.l_max = {} couples more modes than the step kernel holds; lower equation.l_max to 8, or use "
      "another strategy",
      problem.spec().equation.l_max);
  for (const StepCode& code : code_for(processor)) {
    if (!can_take(code.traits, problem)) continue;
    Tiling tiling(problem, code);
    if (processor.vector_lanes == 0) {
      tiling.size_for_gpu(processor, fixed);
    } else {
      tiling.size_for_cpu(processor, fixed);
    }
    if (tiling.works_on(processor)) return tiling;
    reason = fmt::format(
        "no tile of {} is wider than its halo with {} of shared memory a block; lower equation.l_max, or use "
        "another strategy",
        counted(problem.outline().slot_count, "mode"), in_bytes(static_cast<double>(processor.shared_bytes)));
  }
  return reason;
}

Kernel Tiling::kernel(StepArgs args) const {
  args.halo = halo(args.steps);
  args.columns = size_.columns;
  args.cluster = size_.cluster;
  args.shared_doubles = static_cast<int>(shared_bytes() / sizeof(double));
  const std::vector<Group>& groups = problem_->groups();
  args.tiles = tiles(1, args.steps);
  args.bands = bands();
  args.rows = rows();
  if (code_->traits.trios) {
    const std::vector<Trio> trios = pack_trios(groups);
    for (std::size_t i = 0; i < trios.size(); ++i) args.trios.at(i) = trios[i];
  }
  SizeClass next{};
  for (int size = largest_step_group; size >= 1; --size) {
    next.groups = static_cast<int>(
        std::count_if(groups.begin(), groups.end(), [&](const Group& group) { return group.size == size; }));
    next.tiles = next.groups > 0 ? tiles(size, args.steps) : 0;
    args.classes.at(size - 1) = next;
    next.first_block += next.groups * next.tiles;
    next.first_group += next.groups;
  }
  const Shape shape{static_cast<std::uint32_t>(blocks(args.steps)), static_cast<std::uint32_t>(threads()),
                    static_cast<std::uint32_t>(shared_bytes()), static_cast<std::uint32_t>(size_.cluster)};
  return {code_->device, code_->host, shape, argument_bytes(args)};
}

}  // namespace lockstep::teukolsky
