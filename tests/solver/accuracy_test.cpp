// Right answers: the accuracy checks, and the pieces of the solver against formulas that share
// no code with them.
#include <cmath>
#include <numbers>

#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/solver/teukolsky/kernels/formulas.hpp>
#include <lockstep/solver/teukolsky/physics/harmonics.hpp>
#include <lockstep/solver/teukolsky/physics/kerr.hpp>
#include <lockstep/strategies/registry.hpp>
#include <lockstep/tests/support/support.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::test {
namespace {

using teukolsky::harmonic;
using Five = std::array<double, 5>;

StrategyKind one_thread_of_cpu_fused() {
  StrategyKind kind = Registry().find("cpu-fused");
  kind.target.processor.units = 1;  // the grids are small, and tests run side by side
  return kind;
}

TEST(AccuracyChecks, AllPass) {
  const std::vector<Check> checks = check_accuracy(named(seeded_case(0, 2, 5)), one_thread_of_cpu_fused());
  EXPECT_GE(checks.size(), 8U);
  for (const Check& check : checks)
    EXPECT_EQ(check.status, Check::Status::passed) << check.name << ": " << check.detail;
}

TEST(AccuracyChecks, FailWhenTheInitialDataAreWrong) {
  /// Adds 1e-3 to every value of a state as it is loaded, and 1e-3 more to every second one.
  struct Noisy final : ForwardingStrategy {
    using ForwardingStrategy::ForwardingStrategy;
    void write(std::span<const std::byte> from, const Range& to) override {
      ForwardingStrategy::write(from, to);
      if (to.bytes == sizeof(std::int64_t)) return;  // the step number
      std::vector<double> values = read<double>(to);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] += i % 2 == 0 ? 1e-3 : 2e-3;
      ForwardingStrategy::write(std::as_bytes(std::span(values)), to);
    }
  };
  const StrategyKind right = one_thread_of_cpu_fused();
  StrategyKind wrong = right;
  wrong.factory = [&](const Target&, const StrategyOptions&) {
    return std::make_unique<Noisy>(right.make());
  };
  int tried = 0;
  for (const AccuracyCheck& accuracy : named(seeded_case(0, 2, 5)).workload->accuracy_checks()) {
    if (accuracy.name != "reference waveform: scalar" && accuracy.name != "convergence in h") continue;
    ++tried;
    EXPECT_FALSE(accuracy.check(wrong).passed) << accuracy.name;
  }
  EXPECT_EQ(tried, 2);
}

teukolsky::Stencil<double> stencil_at(int point, const Five& u) {
  const auto at = [&](int i) {
    return i >= 0 && i < 5 ? u.at(i) : teukolsky::ghost(i, 5, [&](int k) { return u.at(k); });
  };
  return {at(point - 2), at(point - 1), at(point), at(point + 1), at(point + 2)};
}

TEST(Stencils, HaveTheOneSidedWeightsAtBothEnds) {
  const std::array first{Five{-25, 48, -36, 16, -3}, Five{-3, -10, 18, -6, 1}, Five{1, -8, 0, 8, -1}};
  const std::array second{Five{35, -104, 114, -56, 11}, Five{11, -20, 6, 4, -1}, Five{-1, 16, -30, 16, -1}};
  const Five fourth{1, -4, 6, -4, 1};
  for (int point = 0; point < 3; ++point) {
    for (int k = 0; k < 5; ++k) {
      for (const bool mirrored : {false, true}) {
        SCOPED_TRACE(testing::Message()
                     << "point " << point << ", weight " << k << ", mirrored " << mirrored);
        Five unit{};
        unit.at(mirrored ? 4 - k : k) = 1;
        const auto stencil = stencil_at(mirrored ? 4 - point : point, unit);
        EXPECT_EQ(stencil.first(), (mirrored ? -1 : 1) * first.at(point).at(k));
        EXPECT_EQ(stencil.second(), second.at(point).at(k));
        EXPECT_EQ(stencil.fourth(), fourth.at(k));
      }
    }
  }
}

TEST(Stencils, AreExactOnQuartics) {
  Five u{};
  for (int x = 0; x < 5; ++x) u.at(x) = (((3 * x - 2) * x + 5) * x - 7) * x + 11;
  for (int x = 0; x < 5; ++x) {
    EXPECT_EQ(stencil_at(x, u).first(), 12 * (((12 * x - 6) * x + 10) * x - 7));
    EXPECT_EQ(stencil_at(x, u).second(), 12 * ((36 * x - 12) * x + 10));
    EXPECT_EQ(stencil_at(x, u).fourth(), 72);
  }
}

/// Goldberg's sum, which cancels badly at high l.
double explicit_harmonic(int s, int l, int m, long double x) {
  const auto factorial = [](int n) { return std::tgamma(n + 1.0L); };
  const auto binomial = [&](int n, int k) { return factorial(n) / factorial(k) / factorial(n - k); };
  const auto sign = [](int n) { return n % 2 == 0 ? 1 : -1; };
  long double sum = 0;
  for (int k = std::max(0, m - s); k <= std::min(l - s, l + m); ++k) {
    sum += binomial(l - s, k) * binomial(l + s, k + s - m) * sign(l - k - s) *
           std::pow(std::sqrt((1 + x) / 2), 2 * k + s - m) *
           std::pow(std::sqrt((1 - x) / 2), 2 * l - 2 * k - s + m);
  }
  return static_cast<double>(
      sign(m) * sum *
      std::sqrt(factorial(l + m) * factorial(l - m) * (2 * l + 1) /
                (4 * std::numbers::pi_v<long double> * factorial(l + s) * factorial(l - s))));
}

TEST(Harmonics, MatchTheExplicitSum) {
  for (int s = -2; s <= 2; ++s) {
    for (int index = s * s; index < 81; ++index) {
      const Mode mode = Mode::at(index);
      for (const double x : {-0.99, -0.4, 0.0, 0.3, 0.95})
        EXPECT_NEAR(harmonic(s, mode, x), explicit_harmonic(s, mode.l, mode.m, x), 1e-13)
            << s << mode.label();
    }
  }
}

TEST(Harmonics, AreOrthonormalAtLSixteen) {
  const auto nodes = teukolsky::northern_nodes(12);
  for (int s = -2; s <= 2; ++s) {
    for (int m = -16; m <= 16; ++m) {
      for (int l = std::max(std::abs(s), std::abs(m)); l <= 16; ++l) {
        double integral = 0;
        for (const auto& node : nodes) {
          for (const double x : {node.x, -node.x})
            integral += 2 * std::numbers::pi * node.weight * harmonic(s, {16, m}, x) * harmonic(s, {l, m}, x);
        }
        EXPECT_NEAR(integral, l == 16 ? 1 : 0, 1e-13) << "s " << s << ", l " << l << ", m " << m;
      }
    }
  }
}

TEST(Tortoise, InvertsFromTheHorizonToFarAwayAndNearExtremality) {
  constexpr double mass = 0.5;
  for (const double a : {0.0, 0.45, -0.45, 0.4999, 0.49999999}) {
    const teukolsky::Kerr kerr(mass, a);
    const long double gap =
        2 * std::sqrt((mass - static_cast<long double>(a)) * (mass + static_cast<long double>(a)));
    const long double outer = mass + gap / 2;
    for (const double r_star : {-500.0, -60.0, -5.0, -0.3, 0.0, 0.7, 3.0, 50.0, 1000.0, 1e6}) {
      const auto [r, delta] = kerr.at(r_star);
      const long double x = 2 * delta / (gap + std::sqrt(gap * gap + 4 * delta));  // r - r+
      const long double back = outer + x + (outer * std::log(x) - (outer - gap) * std::log(x + gap)) / gap;
      SCOPED_TRACE(testing::Message() << "a " << a << ", r* " << r_star);
      // The two logarithms cancel to a part in 1 / gap.
      EXPECT_NEAR(static_cast<double>(back), r_star,
                  1e-14 * (std::abs(r_star) + static_cast<double>(1 / gap)));
      EXPECT_NEAR(r, static_cast<double>(outer + x), 1e-15 * r);
    }
  }
}

}  // namespace
}  // namespace lockstep::test
