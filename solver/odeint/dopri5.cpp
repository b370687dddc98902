#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include <lockstep/solver/odeint/dopri5.hpp>
#include <lockstep/solver/odeint/steppers.hpp>

namespace lockstep::odeint {

namespace ode = boost::numeric::odeint;

// The default resizer would keep the temporaries of the first size that it saw.
struct Dopri5::Stepper
    : ode::runge_kutta_dopri5<State, double, State, double, Algebra, Operations, ode::always_resizer> {
  using runge_kutta_dopri5::runge_kutta_dopri5;
};

Dopri5::Dopri5(Recorder& recorder) : stepper_(std::make_unique<Stepper>(Algebra(recorder))) {}

Dopri5::~Dopri5() = default;

void Dopri5::record_step(const System& system, const Solution& from, double t, Solution& to, double dt) {
  stepper_->do_step(std::cref(system), from.x, from.dxdt, t, to.x, to.dxdt, dt);
}

Tableau Dopri5::tableau(double dt) {
  const auto state = [] { return State(Place::host, {1, 1, 1}); };
  const Solution from{state(), state()};
  Solution to{state(), state()};
  Recorder recorder;
  Tableau tableau{};
  std::vector<const double*> slopes{from.dxdt.data()};
  const auto note_weights = [&](const State& result, auto& weights) {
    const StageSum sum = recorder.absorb_sum(result).value();
    for (std::size_t k = 0; k < sum.terms.size(); ++k) {
      const auto slope = std::find(slopes.begin(), slopes.end(), sum.terms[k].data());
      if (slope != slopes.end()) weights.at(slope - slopes.begin()) = sum.weights[k];
    }
  };
  const System note_stage = [&](const State& x, State& dxdt, double t) {
    const std::size_t stage = slopes.size() - 1;
    note_weights(x, tableau.weight.at(stage));
    tableau.offset.at(stage) = t;
    slopes.push_back(dxdt.data());
  };
  State error = state();
  Dopri5(recorder).stepper_->do_step(std::cref(note_stage), from.x, from.dxdt, 0.0, to.x, to.dxdt, dt, error);
  note_weights(error, tableau.error);
  return tableau;
}

}  // namespace lockstep::odeint
