#include <algorithm>
#include <numeric>

#include <lockstep/solver/teukolsky/kernels/step/chains.hpp>
#include <lockstep/solver/teukolsky/kernels/step/layout.hpp>
#include <lockstep/solver/teukolsky/kernels/step/links.hpp>
#include <lockstep/solver/teukolsky/physics/coefficients.hpp>

namespace lockstep::teukolsky {
namespace {

constexpr int warp = 32;
/// A portion at an end of the grid has at least these, and its pad gives the other two points that a ghost
/// needs.
constexpr int fewest_at_an_end = Chains::fewest_points / 2;

int divide_up(int a, int b) { return (a + b - 1) / b; }

/// Blocks on one multiprocessor. They hide each other's barriers, but the general kernel's are narrow, and
/// more of them have more edges: with the cubic term, two are a tenth slower than one that is twice as wide.
int most_resident(const StepTraits& traits) {
  if (traits.holds == Holds::trio) return 4;
  return traits.on_vectors || traits.cubic ? 1 : 2;
}

/// Each trio takes the largest group that is left, then groups of one from the end.
std::vector<Trio> pack_trios(std::span<const Group> groups) {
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

void add_nodal_weights(std::vector<Trio>& trios, const Problem& problem) {
  const LatitudeTables weights = latitude_tables(problem);
  for (Trio& trio : trios) {
    for (int k = 0; k < 3; ++k) {
      const int slot = trio.slots.at(k);
      const Group& group = problem.groups()[problem.slots().at(slot).group];
      trio.order_indices.at(k) = problem.outline().latitudes.order_index(group.m);
      trio.parities.at(k) = group.parity;
      std::copy_n(&weights.harmonics.at(slot * Trio::pairs), Trio::pairs,
                  &trio.harmonics.at(k * Trio::pairs));
    }
  }
}

std::vector<OrderSlots> slots_by_order(const Problem& problem) {
  const Latitudes& at = problem.outline().latitudes;
  std::vector<OrderSlots> orders(at.orders());
  for (const Group& group : problem.groups()) {
    OrderSlots& order = orders.at(at.order_index(group.m));
    order.first.at(group.parity) = group.first_slot;
    order.size.at(group.parity) = group.size;
  }
  return orders;
}

}  // namespace

/// The points of one bundle that neighbouring blocks compute in one round.
struct Chains::Stretch {
  Tile tile;
  int bundle;
  int first_portion, portions;
};

Chains::Chains(const Job& job, int steps, int threads) : job_(job), steps_(steps), threads_(threads) {
  if (job.traits().holds == Holds::trio) trios_ = pack_trios(job.groups);
}

std::optional<Chains> Chains::fit(const Job& job, int steps) {
  const StepTraits& traits = job.traits();
  const int modes = traits.cubic ? job.tables().slot_count : job.groups.front().size;
  int least = warp;
  int most = traits.threads;
  if (traits.holds == Holds::trio) {
    least = most = warp * static_cast<int>(pack_trios(job.groups).size());
  } else if (traits.on_vectors) {
    constexpr int points = 128;  // the whole tile is alive at once, and should fit the second-level cache
    least = most = modes * (job.fixed.columns != 0 ? job.fixed.columns : points / traits.lanes(1));
  } else if (job.fixed.columns != 0) {
    least = most = std::min(most, divide_up(modes * job.fixed.columns, warp) * warp);
  }
  std::optional<Chains> best;
  for (int threads = most; threads >= least; threads -= warp) {
    Chains chains(job, steps, threads);
    int resident = std::min(traits.threads / threads, most_resident(traits));
    while (resident > 0 && !chains.size_blocks(resident)) --resident;
    if (resident == 0) {
      chains.has_gaps_ = false;
      resident = chains.size_blocks(1) ? 1 : 0;
    }
    if (resident > 0 && chains.estimate_cost() && (!best || chains.cost_ < best->cost_))
      best = std::move(chains);
  }
  return best;
}

int Chains::bundles() const { return job_.traits().cubic ? 1 : static_cast<int>(job_.groups.size()); }

int Chains::modes(int bundle) const {
  if (!trios_.empty()) return 3 * static_cast<int>(trios_.size());
  return job_.traits().cubic ? job_.tables().slot_count : job_.groups[bundle].size;
}

int Chains::width(int bundle) const { return columns_.at(bundle) * job_.traits().lanes(1); }

std::size_t Chains::shared_bytes(int bundle, int columns) const {
  const StepTraits& traits = job_.traits();
  const Latitudes& at = job_.tables().latitudes;
  if (!trios_.empty())
    return sizeof(double) *
           (SharedLayout(columns, 1, modes(bundle), at).size() + trios_.size() * Trio::weights);
  return sizeof(double) * ModeLayout(columns, traits.lanes(1), modes(bundle), traits.spin, traits.cubic,
                                     at.orders() * at.sides() * pairs_at_once_, has_gaps_)
                              .size;
}

std::size_t Chains::shared_bytes() const {
  std::size_t bytes = 0;
  for (int bundle = 0; bundle < bundles(); ++bundle)
    bytes = std::max(bytes, shared_bytes(bundle, columns_[bundle]));
  return bytes;
}

/// The warps that have no task at the nodes, if they are enough.
int Chains::couriers() const {
  const Latitudes& at = job_.tables().latitudes;
  const int tasks =
      std::max(at.orders() * divide_up(pairs_at_once_, 2), (at.orders() + 1) / 2 * pairs_at_once_);
  const int idle = threads_ - divide_up(tasks * columns_.front(), warp) * warp;
  return job_.traits().cubic && idle >= threads_ / 8 ? idle : threads_;
}

/// Makes the blocks as wide as their threads and their share of a multiprocessor's shared memory allow.
bool Chains::size_blocks(int resident) {
  const StepTraits& traits = job_.traits();
  // The driver takes a kibibyte from each block, which the limit for one block has allowed for.
  constexpr std::size_t reserved = 1024;
  const std::size_t room = traits.on_vectors
                               ? std::size_t{1} << 31U
                               : ((job_.processor.shared_bytes / reserved + 1) / resident - 1) * reserved;
  resident_ = resident;
  chain_ = traits.on_vectors ? 1 : job_.processor.units * resident;
  if (job_.fixed.chain != 0) chain_ = std::min(chain_, job_.fixed.chain);
  if (!trios_.empty()) {
    columns_ = std::vector{Trio::columns};
    return shared_bytes() <= room;
  }
  const int pairs = job_.tables().latitudes.pairs;
  pairs_at_once_ = std::min(pairs, 2);
  columns_.clear();
  for (int bundle = 0; bundle < bundles(); ++bundle) {
    int columns = threads_ / modes(bundle);
    if (job_.fixed.columns != 0) columns = std::min(columns, job_.fixed.columns);
    while (columns > 0 && shared_bytes(bundle, columns) > room) --columns;
    columns_.push_back(columns);
    if (width(bundle) <= fewest_at_an_end) return false;
  }
  // The fewest turns through the nodes that leave a quarter of the room to L1, which holds the weights.
  for (int turns = 1; 2 * turns < pairs; ++turns) {
    pairs_at_once_ = divide_up(pairs, turns);
    if (shared_bytes() <= room / 4 * 3) break;
    pairs_at_once_ = 2;
  }
  return true;
}

/// Empty if a chain cannot be cut from such blocks.
std::vector<Chains::Stretch> Chains::stretches(int points) const {
  const int halo = job_.halo(steps_);
  const int unit = pad_of(job_.traits().lanes(1));
  std::vector<Stretch> all;
  int portion = 0;
  for (int bundle = 0; bundle < bundles(); ++bundle) {
    const int each = width(bundle);
    if (each < points && points < fewest_points) return {};
    for (int start = 0, owned = 0; owned < points;) {
      const int room = chain_ - portion % chain_;
      const int length = std::min(points - start, room * each);
      const bool reaches_the_end = start + length == points;
      if (!reaches_the_end && length < 2 * halo + unit) {
        if (room == chain_) return {};
        portion += room;
        continue;
      }
      const int own_end = reaches_the_end ? points : start + length - halo;
      all.push_back({{start, length, owned, own_end}, bundle, portion, divide_up(length, each)});
      portion += all.back().portions;
      owned = own_end;
      start = (owned - halo) / unit * unit;
    }
  }
  return all;
}

bool Chains::estimate_cost() {
  constexpr int many_points = 1 << 18;  // beyond it, the last round no longer matters
  const int points = std::min(job_.tables().points, many_points);
  const std::vector<Stretch> all = stretches(points);
  if (all.empty()) return false;
  const int portions = all.back().first_portion + all.back().portions;
  const int busy = std::min(resident_, divide_up(portions, job_.processor.units));
  const int threads = trios_.empty() ? columns_.front() * modes(0) : threads_;
  // A part of a stage is latency, which no smaller block shortens.
  double round =
      (0.3 + 0.7 * busy * threads / job_.traits().threads) * (1 + 0.15 / busy) * (1 + 0.6 / narrowest());
  if (pairs_at_once_ != 0) round *= 0.95 + 0.05 * divide_up(job_.tables().latitudes.pairs, pairs_at_once_);
  const double load_and_store = job_.traits().cubic ? 0.25 : 0.6;
  const double launch = job_.traits().cubic ? 0.4 : 0.8;
  cost_ = launch +
          round * divide_up(portions, chain_) * (load_and_store + steps_) * job_.tables().points / points;
  return true;
}

std::vector<Portion> Chains::portions() const {
  const int points = job_.tables().points;
  std::vector<Portion> portions;
  for (const Stretch& stretch : stretches(points)) {
    const Tile& whole = stretch.tile;
    const int end = whole.start + whole.width;
    const auto edge = [&](int index) {
      if (index == stretch.portions) return end;
      const int at = whole.start + index * width(stretch.bundle);
      return index > 0 && points - at < fewest_at_an_end ? at - 2 : at;
    };
    portions.resize(stretch.first_portion);
    for (int index = 0; index < stretch.portions; ++index) {
      const int start = edge(index);
      const int stop = edge(index + 1);
      portions.push_back(
          {{start, stop - start, std::max(start, whole.own_begin), std::min(stop, whole.own_end)},
           stretch.bundle,
           {index > 0, index + 1 < stretch.portions}});
    }
  }
  return portions;
}

void Chains::allocate(Place place) {
  std::vector<Portion> all = portions();
  const int count = static_cast<int>(all.size());
  linked_ = std::ranges::any_of(all, [](const Portion& portion) { return portion.linked[0]; });
  blocks_ = linked_ ? std::min(count, chain_) : count;
  all.resize(static_cast<std::size_t>(divide_up(count, blocks_)) * blocks_);
  portions_ = Array<Portion>(place, all);
  if (!trios_.empty()) add_nodal_weights(trios_, *job_.problem);
  if (job_.traits().cubic) orders_ = Array<OrderSlots>(place, slots_by_order(*job_.problem));
  if (linked_)
    letters_ = Array<Letter>(place, static_cast<std::size_t>(blocks_) * Link::letters_per_block(modes(0)));
}

void Chains::add_launch(std::vector<Op>& ops, Op op, StepArgs args) const {
  args.portions = portions_.data();
  args.letters = letters_.data();
  args.orders = orders_.data();
  args.rounds = static_cast<int>(portions_.size()) / blocks_;
  args.couriers = couriers();
  args.has_gaps = has_gaps_ ? 1 : 0;
  if (pairs_at_once_ != 0) {
    args.half_of_the_pairs = Divisor::of(divide_up(pairs_at_once_, 2));
    args.pairs_at_once = Divisor::of(pairs_at_once_);
    args.nodes_at_once = job_.tables().latitudes.sides() * pairs_at_once_;
  }
  args.bands = static_cast<int>(trios_.size());
  args.rows = modes(0);
  TrioArgs with_trios{args, {}};
  std::ranges::copy(trios_, with_trios.trios.begin());
  const Shape shape{.blocks = static_cast<std::uint32_t>(blocks_),
                    .threads = static_cast<std::uint32_t>(threads_),
                    .shared_bytes = static_cast<std::uint32_t>(shared_bytes()),
                    .cooperative = linked_};
  op.what = Kernel{job_.code->device, job_.code->host, shape,
                   trios_.empty() ? argument_bytes(args) : argument_bytes(with_trios)};
  op.reads.push_back(portions_.range());
  if (job_.traits().cubic) op.reads.push_back(orders_.range());
  if (linked_) {
    const auto letters = static_cast<std::int64_t>(letters_.size());
    ops.push_back(
        {"clear the edges", point_kernel(ClearLetters{letters_.data()}, letters), {}, {letters_.range()}});
    op.writes.push_back(letters_.range());
  }
  ops.push_back(std::move(op));
}

}  // namespace lockstep::teukolsky
