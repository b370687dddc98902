// The public pieces from which a user builds a solver, on the host.
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/core/scratch_arena.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

using odeint::State;

TEST(PublicOdeint, RecordedStepsFollowPlainOdeintInATimeDependentSystem) {
  namespace ode = boost::numeric::odeint;
  constexpr double dt = 0.125;
  const auto slope = [](double x, double t) { return t * t - x; };
  std::vector<double> expected{1.0};
  ode::runge_kutta4<std::vector<double>> plain;
  for (int step = 0; step < 16; ++step)
    plain.do_step([&](const auto& x, auto& dxdt, double t) { dxdt[0] = slope(x[0], t); }, expected, step * dt,
                  dt);

  State y(Place::host, std::vector{1.0});
  const odeint::Clock clock(Place::host, dt);
  odeint::Recorder recorder;
  const auto system = [&](const State& x, State& dxdt, double t) {
    const Call call({nullptr, [=, time = clock.at(t)] { *dxdt.data() = slope(*x.data(), time()); }});
    recorder.add(Op{"slope", call, {x.range(), clock.steps().range()}, {dxdt.range()}});
  };
  ode::runge_kutta4<State, double, State, double, odeint::Algebra, odeint::Operations>{
      odeint::Algebra(recorder)}
      .do_step(system, y, 0.0, dt);
  recorder.add(clock.tick());
  reference_kind().make()->repeat({{recorder.take()}, 16});
  EXPECT_NEAR(*y.data(), expected[0], 1e-14);
}

TEST(ScratchArena, CutsOnlyScratchFromTheCallersMemory) {
  const auto make = [] {
    return std::array{Array<double>(Place::host, 100), Array<double>(Place::host, 3),
                      Array<double>(Place::host, std::vector{1.0})};
  };
  std::size_t needed = 0;
  {
    const ScratchArena counting(Place::host);
    make();
    needed = counting.bytes_needed();
  }
  std::vector<std::byte> memory(needed + 1);
  const auto inside = [&](const Array<double>& array) {
    return array.range().data() > memory.data() &&
           array.range().data() + array.range().bytes <= &memory.back();
  };
  {
    const ScratchArena arena(Place::host, std::span(memory).subspan(1));
    const auto arrays = make();
    EXPECT_TRUE(inside(arrays[0]) && inside(arrays[1]) && !inside(arrays[2]));
    EXPECT_GE(arrays[1].data() - arrays[0].data(), 100);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(arrays[1].data()) % 256, 0U);
  }
  const ScratchArena small(Place::host, std::span(memory).first(needed - 1));
  EXPECT_THROW(make(), NotSupported);
}

}  // namespace
}  // namespace lockstep::test
