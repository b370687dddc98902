// A user's Google Benchmark program, with a correct solver and a faulty one.
#include <lockstep/api/benchmark.hpp>
#include <lockstep/api/program.hpp>

#if LOCKSTEP_CUDA
#include <lockstep/tests/support/foreign_kernels.hpp>
#endif

using namespace lockstep;

Definition copying(const std::string& name, double start) {
  return {
      name, [=](const Settings& settings) {
        const Array<double> x(settings.place(), std::vector<double>(64, start)),
            y(settings.place(), std::vector<double>(64));
        return Solver{{Segment("step", {{"copy", Copy(), {x.range()}, {y.range()}}})}, {{"x", x}, {"y", y}}};
      }};
}

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  register_benchmarks(copying("copies", 1));
  register_benchmarks(copying("faulty", NAN));
#if LOCKSTEP_CUDA
  if (!why_no_gpu()) {
    static const auto& x = *new Array<float>(Place::device, std::vector<float>(test::foreign::size));
    register_benchmarks(Adopted{"adopted",
                                [](cudaStream_t stream) { test::foreign::add_index_in_3d(stream, x.data()); },
                                {borrow("x", x.data(), x.size())}});
  }
#endif
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
