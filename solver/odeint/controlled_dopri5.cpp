#include <boost/numeric/odeint/stepper/controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include <lockstep/solver/odeint/controlled_dopri5.hpp>
#include <lockstep/solver/odeint/error_norm.hpp>
#include <lockstep/solver/odeint/steppers.hpp>

namespace lockstep::odeint {
namespace {

namespace ode = boost::numeric::odeint;

/// Ends the plan of an attempt with the norm of its error, and runs it.
class ErrorNorm {
 public:
  ErrorNorm(Recorder& recorder, Strategy& strategy, double tolerance, const Ranks& ranks, const Slab& slab)
      : recorder_(recorder),
        strategy_(strategy),
        ranks_(ranks),
        slab_(slab),
        tolerance_(tolerance),
        largest_(strategy.target().place, 1) {}

  double measure(const State& x, const State& dxdt, const State& error, double dt) {
    const Layout owned{x.layout.rows, slab_.owned, x.layout.pitch};
    const std::int64_t values = owned.rows * owned.length;
    const std::int64_t blocks = maximum_blocks(values);
    if (maxima_.size() != static_cast<std::size_t>(blocks)) maxima_ = Array<double>(largest_.place(), blocks);
    const PartialError partial{
        {x.data() + slab_.left, dxdt.data() + slab_.left, error.data() + slab_.left, owned, tolerance_, dt},
        {maxima_.data()},
        values,
        blocks};
    const LargestOf whole{{maxima_.data()}, {largest_.data()}, blocks, 1};
    recorder_.add(Segment(
        "error norm",
        {{"scaled error",
          tile_kernel(partial, partial.shape()),
          {x.range(), dxdt.range(), error.range()},
          {maxima_.range()}},
         {"largest error", tile_kernel(whole, whole.shape()), {maxima_.range()}, {largest_.range()}}}));
    strategy_.submit(recorder_.take());
    last_ = 0;
    for (const double of_rank : ranks_.from_all(strategy_.read<double>(largest_.range()).at(0)))
      last_ = larger(last_, of_rank);
    if (std::isnan(last_)) last_ = std::numeric_limits<double>::infinity();  // Odeint would accept a NaN
    return last_;
  }

  [[nodiscard]] double last() const { return last_; }

 private:
  Recorder& recorder_;
  Strategy& strategy_;
  const Ranks& ranks_;
  Slab slab_;
  double tolerance_;
  Array<double> largest_;
  Array<double> maxima_;
  double last_ = 0;
};

/// Odeint copies its error checker, so this only points to the norm.
struct Checker {
  ErrorNorm* norm;

  double error(Algebra& /*algebra*/, const State& x, const State& dxdt, const State& estimate,
               double dt) const {
    return norm->measure(x, dxdt, estimate, dt);
  }
};

using Stepper =
    ode::runge_kutta_dopri5<State, double, State, double, Algebra, Operations, ode::always_resizer>;

}  // namespace

struct ControlledDopri5::Parts {
  Parts(Recorder& recorder, ErrorNorm measure)
      : norm(std::move(measure)), stepper(Checker{&norm}, PortableAdjuster(), Stepper(Algebra(recorder))) {}

  ErrorNorm norm;
  ode::controlled_runge_kutta<Stepper, Checker, PortableAdjuster> stepper;
};

ControlledDopri5::ControlledDopri5(Recorder& recorder, Strategy& strategy, double tolerance,
                                   const Ranks& ranks, const Slab& slab)
    : parts_(std::make_unique<Parts>(recorder, ErrorNorm(recorder, strategy, tolerance, ranks, slab))) {}

ControlledDopri5::~ControlledDopri5() = default;

Attempt ControlledDopri5::try_step(const System& system, const Solution& from, double t, Solution& to,
                                   double dt) {
  Attempt attempt{.t = t, .dt = dt, .next_dt = dt};
  attempt.accepted = parts_->stepper.try_step(std::cref(system), from.x, from.dxdt, t, to.x, to.dxdt,
                                              attempt.next_dt) == ode::success;
  attempt.error = parts_->norm.last();
  return attempt;
}

}  // namespace lockstep::odeint
