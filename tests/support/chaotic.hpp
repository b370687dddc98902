#pragma once

#include <lockstep/api/program.hpp>
#include <lockstep/tests/support/small_kernels.hpp>

namespace lockstep::test {

/// The solver "chaos", whose every build first hands its functor to `edit`.
inline Definition chaotic(const std::function<void(Logistic&)>& edit, std::int64_t steps) {
  const auto build = [=](const Settings& settings) {
    constexpr std::int64_t points = 256;
    const Array<double> x(settings.place(), std::vector<double>(points, 0.3));
    const Array<std::int64_t> step(settings.place(), std::vector<std::int64_t>{0});
    Logistic functor{x.data(), step.data()};
    edit(functor);
    return Solver{
        .step = {Segment("step", {{"map", point_kernel(functor, points), {step.range()}, {x.range()}}},
                         Segment::Launch::graphed)},
        .state = {{"x", x}},
        .step_number = step};
  };
  return {.name = "chaos", .build = build, .steps = steps};
}

}  // namespace lockstep::test
