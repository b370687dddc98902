// The heated plate of stencil.cuh, ported from kernels to functors so that its step can be fused.
// docs/fusion.md goes through the changes.
#include <lockstep/api/program.hpp>

using namespace lockstep;

constexpr std::int64_t side = 256;
constexpr std::int64_t n = side * side;
constexpr double dt = 0.01;
constexpr float rate = 0.2F;

LOCKSTEP_HD bool is_inner(std::int64_t i) { return i > 0 && i < side - 1; }

struct AddSource {
  float* u;
  const std::int64_t* steps_done;

  LOCKSTEP_HD void operator()(std::int64_t at) const {
    const std::int64_t i = at % side;
    const std::int64_t j = at / side;
    if (!is_inner(i) || !is_inner(j)) return;
    const double time = static_cast<double>(*steps_done) * dt;
    const float x = static_cast<float>(i) / side - 0.5F - 0.25F * static_cast<float>(cos(time));
    const float y = static_cast<float>(j) / side - 0.5F - 0.25F * static_cast<float>(sin(time));
    u[at] += static_cast<float>(dt) * expf(-100 * (x * x + y * y));
  }
};

struct Sweep {
  const float* u;
  float* next;

  LOCKSTEP_HD void operator()(std::int64_t at) const {
    const bool is_inside = is_inner(at % side) && is_inner(at / side);
    next[at] =
        is_inside ? u[at] + rate * (u[at - 1] + u[at + 1] + u[at - side] + u[at + side] - 4 * u[at]) : 0;
  }
};

/// The left and right edges are insulated. The other two stay at 0.
struct SetEdges {
  const float* next;
  float* u;

  LOCKSTEP_HD void operator()(std::int64_t at) const {
    const std::int64_t i = at % side;
    u[at] = next[at];
    if (i == 0) u[at] = next[at + 1];
    if (i == side - 1) u[at] = next[at - 1];
  }
};

Solver build_plate(const Settings& settings) {
  const Array<float> u(settings.place(), std::vector<float>(n));
  const Array<float> next(settings.place(), n);
  const Array<std::int64_t> steps_done(settings.place(), std::vector<std::int64_t>(1));
  const Segment step(
      "step",
      {{"add source", point_kernel(AddSource{u.data(), steps_done.data()}, n), {}, {u.range().own()}},
       {"sweep",
        point_kernel(Sweep{u.data(), next.data()}, n),
        {u.range().neighbourhood(side)},
        {next.range().overwritten()}},
       {"set edges",
        point_kernel(SetEdges{next.data(), u.data()}, n),
        {next.range().neighbourhood(side)},
        {u.range().overwritten()}}},
      Segment::Launch::graphed);
  return {.step = {step}, .state = {{"u", u}}, .step_number = steps_done};
}

int main(int argc, char** argv) {
  // The CPU's cos, sin and expf round differently from the GPU's.
  return run_main(argc, argv, {{.name = "plate", .build = build_plate, .device_only = true}});
}
