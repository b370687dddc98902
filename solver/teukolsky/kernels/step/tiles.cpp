#include <algorithm>
#include <cmath>

#include <lockstep/solver/teukolsky/kernels/step/layout.hpp>
#include <lockstep/solver/teukolsky/kernels/step/tiles.hpp>

namespace lockstep::teukolsky {

Tiles::Tiles(const Job& job) : job_(job), columns_(job.fixed.columns) {
  const StepTraits& traits = job.traits();
  if (columns_ != 0) return;
  if (traits.on_vectors) {
    // A sweep can be of any length, but every thread should get several. With the cubic term the whole tile
    // is alive at once, and has to fit the second-level cache.
    const std::int64_t share = job.tables().points * std::ssize(job.groups) / (4 * job.processor.units);
    columns_ =
        (traits.cubic ? 128 : static_cast<int>(std::clamp<std::int64_t>(share, 256, 2048))) / traits.lanes(1);
    return;
  }
  columns_ = traits.columns != 0 ? traits.columns : traits.threads;
  while (columns_ > 32 && shared_bytes() > job.processor.shared_bytes) columns_ -= 32;
}

std::optional<Tiles> Tiles::fit(const Job& job, int steps) {
  const Tiles tiles(job);
  const StepTraits& traits = job.traits();
  const bool fits = traits.on_vectors ||
                    (tiles.columns_ <= traits.threads && tiles.shared_bytes() <= job.processor.shared_bytes);
  if (!fits || Tile::stride(tiles.narrowest(), job.halo(steps), traits.lanes(1)) <= 0) return std::nullopt;
  return tiles;
}

int Tiles::narrowest() const { return columns_ * job_.traits().lanes(job_.groups.front().size); }

int Tiles::bands() const { return job_.traits().cubic ? job_.tables().group_count : 1; }

std::size_t Tiles::shared_bytes() const {
  const StepTraits& traits = job_.traits();
  int doubles = 0;
  for (const Group& group : job_.groups) {
    const SharedLayout layout(columns_, traits.lanes(group.size),
                              traits.cubic ? job_.tables().slot_count : group.size, job_.tables().latitudes);
    const ShelfLayout shelves(group.size, traits.lanes(group.size));
    doubles = std::max(doubles, layout.size() + (traits.has_shelves() ? columns_ * shelves.thread_pitch : 0));
  }
  return doubles * sizeof(double);
}

int Tiles::tiles(int group_size, int steps) const {
  const int lanes = job_.traits().lanes(group_size);
  const int width = columns_ * lanes;
  return Tile::count(job_.tables().points, width, Tile::stride(width, job_.halo(steps), lanes));
}

int Tiles::blocks(int steps) const {
  if (job_.traits().cubic) return tiles(1, steps);
  int count = 0;
  for (const Group& group : job_.groups) count += tiles(group.size, steps);
  return count;
}

double Tiles::cost(int steps) const {
  constexpr double load_and_store = 1.0;
  constexpr double launch = 1.5;
  const int units = job_.processor.units;
  const int resident = units * std::max(job_.traits().threads / columns_, 1);
  const double load = 1.0 * blocks(steps) / resident;
  // Many waves overlap at their ends, and a block that has its multiprocessor to itself runs faster.
  const double waves = load > 4                       ? load + 0.5
                       : load < 1 && resident > units ? 0.45 + 0.55 * load
                                                      : std::ceil(load);
  return launch + waves * (load_and_store + steps);
}

Kernel Tiles::kernel(StepArgs args) const {
  args.halo = job_.halo(args.steps);
  args.columns = columns_;
  args.bands = bands();
  args.rows = job_.tables().slot_count;
  SizeClass next{.first_group = static_cast<int>(job_.groups.data() - job_.problem->groups().data())};
  for (int size = largest_step_group; size >= 1; --size) {
    next.groups = static_cast<int>(std::ranges::count(job_.groups, size, &Group::size));
    next.tiles = next.groups > 0 ? tiles(size, args.steps) : 0;
    args.classes.at(size - 1) = next;
    next.first_block += next.groups * next.tiles;
    next.first_group += next.groups;
  }
  const Shape shape{static_cast<std::uint32_t>(blocks(args.steps)),
                    static_cast<std::uint32_t>(columns_ * bands()),
                    static_cast<std::uint32_t>(shared_bytes())};
  return {job_.code->device, job_.code->host, shape, argument_bytes(args)};
}

}  // namespace lockstep::teukolsky
