// Odeint's steppers, recorded once, against the same steppers on std::vector. The system is x'' = -x - x'/2.
#include <boost/numeric/odeint/stepper/adams_bashforth.hpp>
#include <boost/numeric/odeint/stepper/euler.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_cash_karp54.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <boost/numeric/odeint/stepper/velocity_verlet.hpp>

#include <lockstep/api/odeint.hpp>
#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/command_test.hpp>

namespace lockstep::test {
namespace {

namespace boosts = boost::numeric::odeint;
using odeint::State;
using Steppers = CommandTest;

constexpr double step_size = 0.01;

TEST_F(Steppers, VerletKeepsItsAccelerationAsPlainOdeintDoes) {
  using Values = std::vector<double>;
  std::pair<Values, Values> plain{{1}, {0}};
  boosts::velocity_verlet<Values> plain_stepper;
  for (int step = 0; step < 1000; ++step) {
    plain_stepper.do_step(
        [](const Values& q, const Values& p, Values& a, double) { a[0] = -q[0] - p[0] / 2; }, plain, 0.0,
        step_size);
  }
  program.definitions = {
      {"verlet", [](const Settings& settings) {
         std::pair x{State(settings.place(), Values{1}), State(settings.place(), Values{0})};
         odeint::Recorder recorder;
         boosts::velocity_verlet<State, State, double, State, double, double, odeint::Algebra,
                                 odeint::Operations>
             stepper{odeint::Algebra(recorder)};
         const auto force = [&](const State& q, const State& p, State& a, double) {
           recorder.add(odeint::StageSum{a, {q, p}, {-1, -0.5}});
         };
         stepper.do_step(force, x, 0.0, step_size);
         return Solver{recorder.take(), {{"q", x.first.values}, {"p", x.second.values}}};
       }}};
  ASSERT_TRUE(exits(cli::success, {"verify", "--strategies", "cpu"}));
  EXPECT_FALSE(contains(out, "warning"));
  ASSERT_TRUE(exits(cli::success, {"run", "verlet", "--out", "out.h5"}, {"verlet.steps=333"}));
  ASSERT_TRUE(exits(cli::success, {"run", "verlet", "--out", "out.h5", "--resume"}));
  EXPECT_NEAR(read_all("out.h5", "/state/q")[0], plain.first[0], 1e-14);
  EXPECT_NEAR(read_all("out.h5", "/state/p")[0], plain.second[0], 1e-14);
}

TEST_F(Steppers, EachVerletStepperKeepsItsOwnAcceleration) {
  const auto define = [&](const std::vector<double>& stiffnesses) {
    program.definitions = {{"verlet", [=](const Settings& settings) {
                              using Stepper =
                                  boosts::velocity_verlet<State, State, double, State, double, double,
                                                          odeint::Algebra, odeint::Operations>;
                              odeint::Recorder recorder;
                              Solver solver;
                              for (const double stiffness : stiffnesses) {
                                std::pair x{State(settings.place(), std::vector{1.0}),
                                            State(settings.place(), std::vector{0.0})};
                                Stepper stepper{odeint::Algebra(recorder)};
                                const auto force = [&](const State& q, const State& p, State& a, double) {
                                  recorder.add(odeint::StageSum{a, {q, p}, {-stiffness, -0.5}});
                                };
                                for (int step = 0; step < 3; ++step)
                                  stepper.do_step(force, x, 0.0, step_size);
                                const std::string number = std::to_string(static_cast<int>(stiffness));
                                solver.state.insert(solver.state.end(), {{"q" + number, x.first.values},
                                                                         {"p" + number, x.second.values}});
                              }
                              solver.step = recorder.take();
                              return solver;
                            }}};
  };
  define({1, 9});
  ASSERT_TRUE(exits(cli::success, {"run", "verlet", "--out", "both.h5"}));
  for (const int stiffness : {1, 9}) {
    define({static_cast<double>(stiffness)});
    ASSERT_TRUE(exits(cli::success, {"run", "verlet", "--out", "one.h5", "--force"}));
    const std::string name = "/state/q" + std::to_string(stiffness);
    EXPECT_EQ(read_all("both.h5", name), read_all("one.h5", name));
  }
}

/// x' = -rate(t) x, with the rate computed on the host.
template <template <class...> class Stepper>
Definition decay_at(double (*rate)(double t)) {
  return {
      "decay", [=](const Settings& settings) {
        State y(settings.place(), std::vector{1.0});
        odeint::Recorder recorder;
        Stepper<State, double, State, double, odeint::Algebra, odeint::Operations, boosts::initially_resizer>
            stepper{odeint::Algebra(recorder)};
        const auto system = [&](const auto& x, auto& slope, auto t) {
          recorder.add(odeint::StageSum{slope, {x}, {-rate(t)}});
        };
        stepper.do_step(system, y, 0.0, step_size);
        return Solver{recorder.take(), {{"y", y.values}}};
      }};
}

TEST_F(Steppers, ATimeThatThePlanWouldFreezeIsFound) {
  const std::vector<std::string> run{"run", "decay", "--out", "out.h5", "--force"};
  for (const auto define :
       {decay_at<boosts::euler>, decay_at<boosts::runge_kutta4>, decay_at<boosts::runge_kutta_cash_karp54>,
        decay_at<boosts::runge_kutta_dopri5>}) {
    program.definitions = {define([](double t) { return 1 + t; })};
    EXPECT_TRUE(exits(cli::check_failed, run));
    EXPECT_TRUE(contains(err, "freezes the time"));

    program.definitions = {define([](double t) { return t > 7 && t < 7.02 ? 2.0 : 1.0; })};
    EXPECT_TRUE(exits(cli::check_failed, {"verify", "--strategies", "cpu"}));
    ASSERT_TRUE(exits(cli::success, run, {"decay.steps=100"}));
    EXPECT_NEAR(read_all("out.h5", "/state/y")[0], std::exp(-1), 0.002);
  }
}

TEST_F(Steppers, ASystemMayCountItsCallsAndMakeArraysButItsClockMustTick) {
  bool ticks = true;
  program.definitions = {
      {"decay", [&](const Settings& settings) {
         State y(settings.place(), std::vector{1.0});
         const odeint::Clock clock(settings.place(), step_size);
         odeint::Recorder recorder;
         boosts::runge_kutta4<State, double, State, double, odeint::Algebra, odeint::Operations> stepper{
             odeint::Algebra(recorder)};
         std::size_t calls = 0;
         const auto system = [&](const State& x, State& slope, double t) {
           const State table(settings.place(), std::vector{std::array{1.0, 2.0, 3.0, 4.0}.at(calls++)});
           recorder.add(odeint::StageSum{slope, {x, table}, {-1, clock.at(t).offset}});
         };
         stepper.do_step(system, y, {}, step_size);
         if (ticks) recorder.add(clock.tick());
         return Solver{recorder.take(), {{"y", y.values}, {"clock", clock.steps()}}};
       }}};
  EXPECT_TRUE(exits(cli::success, {"verify", "--strategies", "cpu,cpu-tiled"}));
  EXPECT_TRUE(contains(out, "the same step at 999 later times"));
  ticks = false;
  EXPECT_TRUE(exits(cli::bad_input, {"run", "decay", "--out", "out.h5"}));
  EXPECT_TRUE(contains(err, "add clock.tick()"));
}

/// A multistep method makes the stepper that starts it without arguments.
struct DefaultAlgebra : odeint::Algebra {
  static odeint::Recorder& recorder() {
    static odeint::Recorder one;
    return one;
  }
  DefaultAlgebra() : Algebra(recorder()) {}
};

TEST_F(Steppers, AMultistepMethodIsRefusedWithTheListOfSteppers) {
  program.definitions = {
      {"adams", [](const Settings& settings) {
         using Start = boosts::euler<State, double, State, double, DefaultAlgebra, odeint::Operations>;
         State y(settings.place(), std::vector{1.0});
         boosts::adams_bashforth<4, State, double, State, double, DefaultAlgebra, odeint::Operations,
                                 boosts::initially_resizer, Start>
             stepper;
         const auto decay = [](const State& x, State& slope, double) {
           DefaultAlgebra::recorder().add(odeint::StageSum{slope, {x}, {-1}});
         };
         stepper.do_step(decay, y, 0.0, step_size);
         return Solver{DefaultAlgebra::recorder().take(), {{"y", y.values}}};
       }}};
  EXPECT_TRUE(exits(cli::bad_input, {"run", "adams", "--out", "out.h5"}));
  EXPECT_TRUE(contains(err, "uses a multistep method"));
  EXPECT_TRUE(contains(err, "runge_kutta4"));
}

}  // namespace
}  // namespace lockstep::test
