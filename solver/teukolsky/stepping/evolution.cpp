#include <algorithm>
#include <utility>

#include <lockstep/core/cuda/nvtx.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/ranks/exchange.hpp>
#include <lockstep/solver/teukolsky/stepping/evolution.hpp>
#include <lockstep/solver/teukolsky/stepping/rhs.hpp>

namespace lockstep::teukolsky {
namespace {

Tiling tiling_or_throw(const Problem& problem, const Processor& processor, const TileSize& fixed) {
  const auto tiling = Tiling::choose(problem, processor, fixed);
  if (const auto* reason = std::get_if<std::string>(&tiling)) throw NotSupported(*reason);
  return std::get<Tiling>(tiling);
}

/// Ranks may differ in their GPUs and so in their tiles, but a launch must take the same steps on all.
Tiling agreed_tiling(const Problem& problem, const Processor& processor, TileSize fixed) {
  Tiling own = tiling_or_throw(problem, processor, fixed);
  if (problem.ranks().count() == 1) return own;
  const std::vector<int> steps = problem.ranks().from_all(own.steps());
  fixed.steps = std::min(*std::min_element(steps.begin(), steps.end()), problem.halo_steps());
  return tiling_or_throw(problem, processor, fixed);
}

bool judges_on_device(const Target& target) {
  return target.grain == Grain::fused_step || target.loops_on_device;
}

}  // namespace

std::optional<std::string> Evolution::refusal(const Problem& problem, const Target& target) {
  if (problem.spec().tolerance && judges_on_device(target) && problem.ranks().count() > 1)
    return "with time.tolerance the ranks must agree on each attempt, and it judges them without the host";
  if (problem.spec().tolerance && target.fuses)
    return "with time.tolerance each attempt would need code of its own";
  if (auto reason = exchange_refusal(problem.ranks(), target)) return reason;
  if (target.grain == Grain::fine) return std::nullopt;
  if (target.grain == Grain::fused) return fused_rhs_refusal(problem, target.processor);
  const auto tiling = Tiling::choose(problem, target.processor);
  const auto* reason = std::get_if<std::string>(&tiling);
  return reason != nullptr ? std::optional(*reason) : std::nullopt;
}

Evolution::Evolution(std::shared_ptr<const Problem> problem, Strategy& strategy, TileSize fixed)
    : problem_(std::move(problem)), strategy_(strategy), probes_(*problem_, strategy.target().place) {
  const NvtxRange range("set-up");
  problem_->ranks().require_alike(problem_->initial_state_hash(), "initial_state");
  const Target& target = strategy.target();
  if (const auto reason = refusal(*problem_, target)) throw NotSupported(*reason);
  for (Side& side : sides_) side = {{target.place, problem_->state_layout()}, {target.place, 1}};
  std::optional<Tiling> tiling;
  if (target.grain == Grain::fused_step) tiling = agreed_tiling(*problem_, target.processor, fixed);
  if (problem_->spec().tolerance) {
    adaptive_ = judges_on_device(target) ? make_device_control(*problem_, strategy, sides_, probes_, tiling)
                                         : make_host_control(*problem_, strategy, sides_, probes_);
  } else if (tiling) {
    stepper_ = make_fused_stepper(*problem_, *tiling, sides_, probes_);
  } else {
    stepper_ = make_odeint_stepper(*problem_, target, sides_, probes_);
  }
  restart();
}

std::optional<double> Evolution::fraction_done() {
  const std::optional<double>& t_end = problem_->spec().t_end;
  return t_end ? std::optional(pace().time / *t_end) : std::nullopt;
}

std::future<Checkpoint> Evolution::save() {
  return std::async(
      std::launch::deferred, [problem = problem_, step = step_, now = pace(), packed = packed_state()] {
        return Checkpoint{step, problem->to_fields(packed), {{"time", now.time}, {"next_dt", now.next_dt}}};
      });
}

void Evolution::restore(const Checkpoint& checkpoint) {
  restore(checkpoint.state, checkpoint.step,
          {checkpoint.scalars.at("time"), checkpoint.scalars.at("next_dt")});
}

void Evolution::restore(const Fields& state, std::int64_t step, const Pace& pace) {
  const std::vector<double> packed = problem_->from_fields(state);
  strategy_.write(std::as_bytes(std::span(packed)), sides_[0].x.range());
  go_on_from(packed, step, pace);
}

void Evolution::restart() {
  problem_->write_initial_state(strategy_, sides_[0].x.range());
  go_on_from(problem_->initial_state(), 0, {0, problem_->spec().dt});
}

Pace Evolution::pace() const {
  const double dt = problem_->spec().dt;
  return adaptive_ ? adaptive_->pace() : Pace{static_cast<double>(step_) * dt, dt};
}

std::optional<std::int64_t> Evolution::stopped_after() {
  return adaptive_ && adaptive_->finished() ? std::optional(step_) : std::nullopt;
}

void Evolution::go_on_from(const std::vector<double>& state, std::int64_t step, const Pace& pace) {
  side_ = 0;
  step_ = step;
  strategy_.write(std::as_bytes(std::span(&step, 1)), sides_[0].step.range());
  probes_.restart(step, state);
  sample_times_.assign(step == 0 && probes_.active() ? 1 : 0, 0.0);
  problem_->ranks().barrier();  // so that a plan that every rank refuses is refused at once
  if (adaptive_) return adaptive_->restart(step, pace);
  if (const Plan restart = stepper_->restart(); !restart.empty()) strategy_.submit(restart);
}

void Evolution::advance_adaptively(std::int64_t steps) {
  while (steps > 0 && !adaptive_->finished()) {
    if (probes_.room(step_) == 0) probes_.drain(strategy_, step_);
    for (const double time : adaptive_->try_steps(std::min(steps, probes_.room(step_)))) {
      --steps;
      if (++step_ % probes_.ring().every == 0 && probes_.active()) sample_times_.push_back(time);
    }
    side_ = adaptive_->side();
  }
}

void Evolution::advance(std::int64_t steps) {
  if (adaptive_) return advance_adaptively(steps);
  const int per_pass = stepper_->steps_per_pass();
  while (steps > 0) {
    if (probes_.room(step_) == 0) probes_.drain(strategy_, step_);
    const std::int64_t now = std::min(steps, probes_.room(step_));
    if (now >= per_pass) queue(now / per_pass, per_pass);
    if (now % per_pass != 0) queue(1, static_cast<int>(now % per_pass));
    steps -= now;
  }
}

void Evolution::queue(std::int64_t passes, int steps_each) {
  strategy_.repeat({{stepper_->pass(side_, steps_each), stepper_->pass(1 - side_, steps_each)}, passes});
  side_ = static_cast<int>((side_ + passes) % 2);
  step_ += passes * steps_each;
}

Fields Evolution::state() { return problem_->to_fields(packed_state()); }

Fields Evolution::take_observations() {
  probes_.drain(strategy_, step_);
  Fields fields = probes_.take();
  const auto samples = static_cast<std::int64_t>(fields[0].row_values / 2);
  if (!adaptive_) {
    const std::int64_t every = probes_.ring().every;
    sample_times_.clear();
    for (std::int64_t k = step_ / every - samples + 1; k <= step_ / every; ++k) {
      sample_times_.push_back(static_cast<double>(k * every) * problem_->spec().dt);
    }
  }
  fields.push_back(
      {"sample times", sample_times_.size(), false, {{"", std::exchange(sample_times_, {})}}, "sample"});
  if (adaptive_) fields.push_back(adaptive_->take_attempts());
  return fields;
}

}  // namespace lockstep::teukolsky
