// Duffing oscillators that a pulse drives, x'' = -x - x^3 + exp(-(t - 1)^2), under Boost.Odeint's RK4.
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>

using namespace lockstep;
using odeint::State;

/// The state is n positions, then n velocities.
struct Slope {
  const double* y;
  double* dydt;
  std::int64_t n;
  odeint::Time time;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const double lag = time() - 1;
    dydt[i] = y[n + i];
    dydt[n + i] =
        portable::exp(-lag * lag) - y[i] * fma(y[i], y[i], 1.0);  // std::exp differs between CPU and GPU
  }
};

/// An Odeint system. It records its kernel instead of launching it.
struct Duffing {
  odeint::Recorder& recorder;
  const odeint::Clock& clock;
  std::int64_t n;

  void operator()(const State& y, State& dydt, double t) const {
    const Slope slope{y.data(), dydt.data(), n, clock.at(t)};
    recorder.add(Op{"slope",
                    point_kernel(slope, n),
                    {y.range().rows(2, n), clock.steps().range()},
                    {dydt.range().rows(2, n).overwritten()}});
  }
};

Solver build_duffing(const Settings& settings) {
  const std::int64_t n = settings.whole("n");
  const double dt = settings.real("dt");
  std::vector<double> start(2 * n);
  for (std::int64_t i = 0; i < 2 * n; ++i) start[i] = static_cast<double>(i + 1) / static_cast<double>(2 * n);

  State y(settings.place(), start);
  const odeint::Clock clock(settings.place(), dt);
  odeint::Recorder recorder;
  boost::numeric::odeint::runge_kutta4<State, double, State, double, odeint::Algebra, odeint::Operations>
      stepper{odeint::Algebra(recorder)};
  stepper.do_step(Duffing{recorder, clock, n}, y, 0.0, dt);
  recorder.add(clock.tick());
  return {recorder.take(), {{"y", y.values}, {"clock", clock.steps()}}};
}

int main(int argc, char** argv) {
  const Definition duffing{
      "duffing",
      build_duffing,
      {Parameter::whole("n", 1000, 1, 100'000'000), Parameter::real("dt", 0.01, 1e-9, 1)}};
  return run_main(argc, argv, {duffing});
}
