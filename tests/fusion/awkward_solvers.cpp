#include <lockstep/tests/fusion/awkward_kernels.hpp>
#include <lockstep/tests/fusion/awkward_solvers.hpp>

namespace lockstep::test {
namespace {

using Values = Array<double>;
using Sweep = std::function<Op(const Values& from, const Values& to, std::int64_t n)>;

std::vector<double> uneven_values(std::int64_t count) {
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(1 + i * i % 17);
  return values;
}

Definition sized(const char* name, const std::function<Solver(Place, std::int64_t)>& build) {
  return {name,
          [build](const Settings& settings) { return build(settings.place(), settings.whole("n")); },
          {Parameter::whole("n", 100, 10, 1'000'000)},
          300};
}

Definition there_and_back(const char* name, const Sweep& sweep) {
  return sized(name, [sweep](Place place, std::int64_t n) {
    const Values x(place, uneven_values(n)), other(place, n);
    return Solver{{Segment("step", {sweep(x, other, n), sweep(other, x, n)})}, {{"x", x}}};
  });
}

Op clamped(const Values& from, const Values& to, std::int64_t n) {
  const std::int64_t width = n % 300 == 0 ? 300 : 10;
  return {"clamped",
          point_kernel(Clamped{to.data(), from.data(), width, n / width}, n),
          {from.range().neighbourhood(width)},
          {to.range().overwritten()}};
}

Op upwind(const Values& from, const Values& to, std::int64_t n) {
  return {"upwind",
          point_kernel(Upwind{to.data(), from.data(), static_cast<int>(n)}, n),
          {from.range().offsets({-1, 0, 1})},
          {to.range().overwritten()}};
}

Op filter(const Values& from, const Values& to, std::int64_t n) {
  return {"filter",
          point_kernel(Filter{to.data(), from.data(), n, 3, {0.1, 0.2, -0.1, 0.5, 0.15, 0.05, 0.1}}, n),
          {from.range().offsets({-3, -2, -1, 0, 1, 2, 3})},
          {to.range().overwritten()}};
}

Solver driven(Place place, std::int64_t n) {
  const Values x(place, uneven_values(n));
  const Array<std::int64_t> step(place, std::vector<std::int64_t>(1));
  const Op drive{"drive", point_kernel(Driven{x.data(), step.data()}, n), {step.range()}, {x.range().own()}};
  const Op pick{"pick", point_kernel(ByValue{x.data(), {0.9, 1.01, 0.7, 0.95}}, n), {}, {x.range().own()}};
  Solver solver{{Segment("step", {drive, pick, drive})}, {{"x", x}}};
  solver.step_number = step;
  return solver;
}

Solver cells(Place place, std::int64_t n) {
  std::vector<Cell> start(n);
  for (std::int64_t i = 0; i < n; ++i)
    start[i] = {static_cast<float>(i % 13), static_cast<std::int16_t>(i * 31),
                static_cast<std::int8_t>(i * 7), static_cast<std::uint8_t>(i * i)};
  const Array<Cell> x(place, start), other(place, n);
  const Array<std::uint8_t> flags(place, std::vector<std::uint8_t>(n, 3));
  const Op age{"age",
               point_kernel(AgeCells{other.data(), x.data(), flags.data(), n}, n),
               {x.range().offsets({-1, 0, 1})},
               {other.range().overwritten(), flags.range().own()}};
  return {{Segment("step", {age, {"back", Copy{}, {other.range()}, {x.range()}}})},
          {{"x", x}, {"flags", flags}}};
}

Solver mixture(Place place, std::int64_t n) {
  std::vector<std::int32_t> periods(n);
  for (std::int64_t i = 0; i < n; ++i) periods[i] = static_cast<std::int32_t>(2 + i % 11);
  const Array<std::int32_t> period(place, periods);
  const Array<std::int64_t> sum(place, std::vector<std::int64_t>(n, 5)),
      step(place, std::vector<std::int64_t>(1));
  const Op mix{"mix",
               point_kernel(Mixture{period.data(), sum.data(), step.data(), 40, {3, 14, 15, 92}}, n),
               {step.range()},
               {period.range().own(), sum.range().own()}};
  Solver solver{{Segment("step", {mix})}, {{"period", period}, {"sum", sum}}};
  solver.step_number = step;
  return solver;
}

}  // namespace

std::vector<Definition> awkward_solvers() {
  return {there_and_back("clamped", clamped),
          there_and_back("upwind", upwind),
          there_and_back("filter", filter),
          sized("driven", driven),
          sized("cells", cells),
          sized("mixture", mixture)};
}

}  // namespace lockstep::test
