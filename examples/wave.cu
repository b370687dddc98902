// A string with fixed ends, u_tt = u_xx, under Boost.Odeint's RK4. Each range says which elements an index
// touches, so `fused-jit` and `cpu-tiled` run the eight kernels of a step, and several steps, as one.
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>

using namespace lockstep;
using odeint::State;

/// The state is n displacements, then n velocities. The spacing is 1.
struct Slope {
  const double* y;
  double* dydt;
  std::int64_t n;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const double left = i > 0 ? y[i - 1] : 0.0;
    const double right = i < n - 1 ? y[i + 1] : 0.0;
    dydt[i] = y[n + i];
    dydt[n + i] = fma(-2.0, y[i], left + right);
  }
};

Solver build_wave(const Settings& settings) {
  const std::int64_t n = settings.whole("n");
  std::vector<double> start(2 * n);
  for (std::int64_t i = 0; i < n; ++i) start[i] = static_cast<double>(1 + i * i % 17);

  State y(settings.place(), start);
  odeint::Recorder recorder;
  const auto system = [&](const State& x, State& dxdt, double /*t*/) {
    recorder.add(Op{"slope",
                    point_kernel(Slope{x.data(), dxdt.data(), n}, n),
                    {x.values.range(0, n).offsets({-1, 0, 1}), x.values.range(n, n).own()},
                    {dxdt.range().rows(2, n).overwritten()}});
  };
  boost::numeric::odeint::runge_kutta4_classic<State, double, State, double, odeint::Algebra,
                                               odeint::Operations>
      stepper{odeint::Algebra(recorder)};
  stepper.do_step(system, y, 0.0, settings.real("dt"));
  return {recorder.take(), {{"y", y.values}}};
}

int main(int argc, char** argv) {
  const Definition wave{"wave",
                        build_wave,
                        {Parameter::whole("n", 65'536, 2, 100'000'000), Parameter::real("dt", 0.5, 0, 1.4)}};
  return run_main(argc, argv, {wave});
}
