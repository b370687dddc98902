#include <lockstep/core/nvtx.hpp>
#include <lockstep/core/seeded.hpp>
#include <lockstep/solver/jacobi/solve.hpp>

namespace lockstep::jacobi {

Solve::Solve(const Case& spec, Strategy& strategy)
    : spec_(spec), strategy_(strategy), fused_(strategy.target().grain != Grain::fine) {
  const NvtxRange range("set-up");
  const Place place = strategy.target().place;
  for (Array<double>& x : x_) x = Array<double>(place, spec.unknowns);
  maxima_ = Array<double>(
      place, fused_ ? (spec.unknowns - 1) / FusedIteration::owned + 1 : maximum_blocks(spec.unknowns));
  progress_ = Array<Progress>(place, 1);
  iteration_ = iteration();
  restart();
}

Plan Solve::iteration() const {
  const std::int64_t size = spec_.unknowns;
  const auto blocks = static_cast<std::int64_t>(maxima_.size());
  const double weight = spec_.omega / diagonal;
  std::vector<Op> ops;
  if (fused_) {
    const FusedIteration kernel{x_[0].data(), x_[1].data(), maxima_.data(), progress_.data(), size, weight};
    const Shape shape{static_cast<std::uint32_t>(blocks), FusedIteration::max_threads,
                      FusedIteration::shared_bytes};
    ops.push_back({"sweeps and residual",
                   tile_kernel(kernel, shape),
                   {progress_.range()},
                   {x_[0].range(), x_[1].range(), maxima_.range()}});
  } else {
    for (const int from : {0, 1}) {
      const Sweep sweep{{x_[from].data(), size}, x_[1 - from].data(), weight};
      ops.push_back({from == 0 ? "first sweep" : "second sweep",
                     point_kernel(sweep, size),
                     {x_[from].range()},
                     {x_[1 - from].range()}});
    }
    const PartialResidual partial{{{x_[0].data(), size}}, {maxima_.data()}, size, blocks};
    ops.push_back({"residual", tile_kernel(partial, partial.shape()), {x_[0].range()}, {maxima_.range()}});
  }
  const EndIteration end{{maxima_.data()}, {progress_.data(), spec_.tolerance, spec_.check_every}, blocks, 1};
  ops.push_back({"decide", tile_kernel(end, end.shape()), {maxima_.range()}, {progress_.range()}});
  return {Segment("iteration", std::move(ops), Segment::Launch::graphed)};
}

void Solve::set_omega(double omega) {
  spec_.omega = omega;
  iteration_ = iteration();
}

void Solve::restart() {
  std::vector<double> x(spec_.unknowns);
  for (std::size_t i = 0; spec_.seed && i < x.size(); ++i) x[i] = seeded_value(*spec_.seed, i);
  restart_from(x);
}

void Solve::restart_from(const std::vector<double>& x) {
  const Progress start{std::numeric_limits<double>::infinity(), 0, 1};
  strategy_.write(std::as_bytes(std::span(x)), x_[0].range());
  strategy_.write(std::as_bytes(std::span(&start, 1)), progress_.range());
  queued_ = 0;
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
  const Array<double>& x = x_.at(fused_ ? progress().iterations % 2 : 0);
  return {{"x", x.size(), false, {{"", strategy_.read<double>(x.range())}}, "unknown"}};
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
