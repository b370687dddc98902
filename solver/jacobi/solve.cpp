#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/core/support/seeded.hpp>
#include <lockstep/solver/jacobi/solve.hpp>

namespace lockstep::jacobi {
namespace {

constexpr Progress no_progress{std::numeric_limits<double>::infinity(), 0, 1};

}  // namespace

Solve::Solve(const Case& spec, Strategy& strategy, const Ranks& ranks)
    : spec_(spec),
      strategy_(strategy),
      ranks_(ranks),
      slab_(Slab::of(spec.unknowns, ranks, reach)),
      fused_(strategy.target().grain != Grain::fine) {
  const NvtxRange range("set-up");
  const Place place = strategy.target().place;
  for (Array<double>& x : x_) x = Array<double>(place, slab_.points());
  maxima_ = Array<double>(
      place, fused_ ? (slab_.points() - 1) / FusedIteration::owned + 1 : maximum_blocks(slab_.owned));
  progress_ = Array<Progress>(place, 1);
  iteration_ = iteration();
  restart();
}

std::vector<Op> Solve::sweeps_and_residual() const {
  const bool whole = ranks_.count() == 1;
  const std::int64_t size = slab_.points();
  const auto blocks = static_cast<std::int64_t>(maxima_.size());
  const double weight = spec_.omega / diagonal;
  if (fused_) {
    const FusedIteration all{x_[0].data(), x_[1].data(), maxima_.data(), progress_.data(), size, weight};
    const OwnedIteration owned{all, slab_.left, slab_.left + slab_.owned};
    const Shape shape{static_cast<std::uint32_t>(blocks), FusedIteration::max_threads,
                      FusedIteration::shared_bytes};
    return {{"sweeps and residual",
             whole ? tile_kernel(all, shape) : tile_kernel(owned, shape),
             {progress_.range()},
             {x_[0].range(), x_[1].range(), maxima_.range()}}};
  }
  std::vector<Op> ops;
  for (const int from : {0, 1}) {
    const Sweep sweep{{x_[from].data(), size}, x_[1 - from].data(), weight};
    ops.push_back({from == 0 ? "first sweep" : "second sweep",
                   point_kernel(sweep, size),
                   {x_[from].range()},
                   {x_[1 - from].range()}});
  }
  const PartialResidual all{{{x_[0].data(), size}}, {maxima_.data()}, size, blocks};
  const OwnedResidual owned{{all.term, slab_.left}, all.finish, slab_.owned, blocks};
  ops.push_back({"residual",
                 whole ? tile_kernel(all, all.shape()) : tile_kernel(owned, owned.shape()),
                 {x_[0].range()},
                 {maxima_.range()}});
  return ops;
}

Op Solve::decide(const Array<double>& maxima) const {
  const EndIteration end{{maxima.data()},
                         {progress_.data(), spec_.tolerance, spec_.check_every},
                         static_cast<std::int64_t>(maxima.size()),
                         1};
  return {"decide", tile_kernel(end, end.shape()), {maxima.range()}, {progress_.range()}};
}

Plan Solve::iteration() const {
  std::vector<Op> ops = sweeps_and_residual();
  if (ranks_.count() == 1) {
    ops.push_back(decide(maxima_));
    return {Segment("iteration", std::move(ops), Segment::Launch::graphed)};
  }
  // Every rank gets every residual and decides alike. A library's own maximum might drop a NaN.
  const Array<double> own(maxima_.place(), 1);
  const Array<double> of_all(maxima_.place(), ranks_.count());
  const LargestOf largest{{maxima_.data()}, {own.data()}, static_cast<std::int64_t>(maxima_.size()), 1};
  ops.push_back(
      {"largest residual", tile_kernel(largest, largest.shape()), {maxima_.range()}, {own.range()}});
  // At the fused grain only the device knows which buffer holds x, so both are sent.
  const std::vector<Array<double>> current(x_.begin(), x_.begin() + (fused_ ? 2 : 1));
  return {halo_exchange(ranks_, ranks_.neighbours(), slab_, reach, current, slab_.points()),
          Segment("iteration", std::move(ops), Segment::Launch::graphed),
          gather_from_ranks(ranks_, own, of_all), Segment("decision", {decide(of_all)})};
}

void Solve::set_omega(double omega) {
  spec_.omega = omega;
  iteration_ = iteration();
}

void Solve::restart() {
  start_.put(strategy_, owned_x(0), [&] {
    std::vector<double> x(slab_.owned);
    for (std::size_t i = 0; spec_.seed && i < x.size(); ++i)
      x[i] = seeded_value(*spec_.seed, slab_.first_owned + i);
    write(x, 0);
  });
  go_on_from(no_progress);
}

void Solve::restart_from(const std::vector<double>& x) {
  write(x, 0);
  go_on_from(no_progress);
}

std::future<Checkpoint> Solve::save() {
  const Progress now = progress();
  return ready({now.iterations, state(), {{"residual", now.residual}, {"keep_going", now.keep_going}}});
}

void Solve::restore(const Checkpoint& checkpoint) {
  const auto iterations = static_cast<std::int32_t>(checkpoint.step);
  write(checkpoint.state.at(0).rows.at(0).values, iterations);
  go_on_from(
      {checkpoint.scalars.at("residual"), iterations, checkpoint.scalars.at("keep_going") != 0 ? 1 : 0});
}

Range Solve::owned_x(std::int32_t iterations) const {
  return x_.at(fused_ ? iterations % 2 : 0).range(slab_.left, slab_.owned);
}

void Solve::write(const std::vector<double>& x, std::int32_t iterations) {
  strategy_.write(std::as_bytes(std::span(x)), owned_x(iterations));
}

void Solve::go_on_from(const Progress& progress) {
  strategy_.write(std::as_bytes(std::span(&progress, 1)), progress_.range());
  queued_ = progress.iterations;
  ranks_.barrier();  // so that a plan that every rank refuses is refused at once
}

void Solve::advance(std::int64_t steps) {
  Range keep_going = progress_.range();
  keep_going.offset = offsetof(Progress, keep_going);
  keep_going.bytes = sizeof(Progress::keep_going);
  const auto queue = [&](std::int64_t passes) {
    if (passes > 0) strategy_.repeat({std::vector(spec_.check_every, iteration_), passes, keep_going});
    queued_ += passes;
  };
  // The loop looks at the flag between cycles, so cycles must end where `Decide` sets it.
  steps = std::min(steps, spec_.max_iterations - queued_);
  const std::int64_t to_next_check =
      std::min(steps, (spec_.check_every - queued_ % spec_.check_every) % spec_.check_every);
  queue(to_next_check);
  queue(steps - to_next_check);
}

Progress Solve::progress() { return strategy_.read<Progress>(progress_.range()).at(0); }

std::optional<std::int64_t> Solve::stopped_after() {
  const Progress now = progress();
  if (now.keep_going != 0 && now.iterations < spec_.max_iterations) return std::nullopt;
  return now.iterations;
}

Fields Solve::state() {
  return {{"x",
           static_cast<std::size_t>(slab_.owned),
           false,
           {{"", strategy_.read<double>(owned_x(fused_ ? progress().iterations : 0))}},
           "unknown"}};
}

Fields Solve::take_observations() {
  const Progress now = progress();
  return {{"progress",
           1,
           false,
           {{"iterations", {static_cast<double>(now.iterations)}}, {"residual", {now.residual}}},
           "value"}};
}

}  // namespace lockstep::jacobi
