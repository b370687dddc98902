// The 2-D heat equation on an n by n grid with cold edges. These lines give it every command and every
// strategy: try `heat verify`, `heat bench --axis heat.n=64,1024` and `heat run heat --out heat.h5`.
#include <lockstep/api/program.hpp>

using namespace lockstep;

/// One explicit step at point i. It is compiled for the CPU and for the GPU.
struct Diffuse {
  const double* from;
  double* to;
  std::int64_t n;
  double rate;  // diffusivity dt / h^2

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const std::int64_t x = i % n;
    const std::int64_t y = i / n;
    const auto at = [&](bool inside, std::int64_t j) { return inside ? from[j] : 0.0; };
    const double around =
        (at(x > 0, i - 1) + at(x < n - 1, i + 1)) + (at(y > 0, i - n) + at(y < n - 1, i + n));
    to[i] = fma(rate, fma(-4.0, from[i], around), from[i]);
  }
};

Solver build_heat(const Settings& settings) {
  const std::int64_t n = settings.whole("n");
  std::vector<double> start(n * n);
  for (std::int64_t i = 0; i < n * n; ++i)
    start[i] = 1.0 + static_cast<double>(i * i % 17);  // zeros would prove nothing

  const Array<double> temperature(settings.place(), start);
  const Array<double> scratch(settings.place(), start.size());
  const auto diffuse = [&](const char* name, const Array<double>& from, const Array<double>& to) {
    const Diffuse kernel{from.data(), to.data(), n, settings.real("rate")};
    return Op{name, point_kernel(kernel, n * n), {from.range().neighbourhood(n)}, {to.range().overwritten()}};
  };
  // There and back, so that every step is the same plan.
  const Segment step("two sweeps",
                     {diffuse("there", temperature, scratch), diffuse("back", scratch, temperature)},
                     Segment::Launch::graphed);
  return {{step}, {{"temperature", temperature}}};
}

int main(int argc, char** argv) {
  const Definition heat{
      "heat", build_heat, {Parameter::whole("n", 256, 2, 20'000), Parameter::real("rate", 0.2, 0, 0.25)}};
  return run_main(argc, argv, {heat});
}
