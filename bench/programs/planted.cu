// A launch-bound solver in which bench/programs/prove-gate plants slowdowns that change no bit.
//   LOCKSTEP_PLANT_CYCLES  makes one of its 40 small kernels take so many more GPU cycles
//   LOCKSTEP_PLANT_HOST    makes the host take so much longer to queue a step under `stream`: 0.1 for 10%
#include <cstdlib>

#include <lockstep/cli/cli.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

using namespace lockstep;

struct Relax {
  const double* from;
  double* to;
  std::int64_t n;
  std::int64_t extra_cycles;

  LOCKSTEP_HD void operator()(std::int64_t i) const {
#ifdef __CUDA_ARCH__
    for (const long long start = clock64(); extra_cycles > 0 && clock64() - start < extra_cycles;) {
    }
#endif
    to[i] = fma(0.01, from[(i + 1) % n] - from[i], from[i]);
  }
};

namespace {

double planted(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::atof(value) : 0;
}

Solver build_chain(const Settings& settings) {
  const std::int64_t n = settings.whole("n");
  std::vector<double> start(n);
  for (std::int64_t i = 0; i < n; ++i) start[i] = 1.0 + static_cast<double>(i * i % 17);
  const std::array arrays{Array<double>(settings.place(), start), Array<double>(settings.place(), n)};
  std::vector<Op> ops;
  for (int k = 0; k < 40; ++k) {
    const Array<double>& from = arrays.at(k % 2);
    const Array<double>& to = arrays.at(1 - k % 2);
    const auto cycles = static_cast<std::int64_t>(k == 17 ? planted("LOCKSTEP_PLANT_CYCLES") : 0);
    ops.push_back({"relax " + std::to_string(k),
                   point_kernel(Relax{from.data(), to.data(), n, cycles}, n),
                   {from.range()},
                   {to.range()}});
  }
  return {{Segment("chain", std::move(ops), Segment::Launch::graphed)}, {{"x", arrays[0]}}};
}

class SlowHost final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

 private:
  void queue(const Plan& plan) override {
    const Stopwatch watch;
    ForwardingStrategy::queue(plan);
    for (const double until = (1 + extra_) * watch.seconds(); watch.seconds() < until;) {
    }
  }

  double extra_ = planted("LOCKSTEP_PLANT_HOST");
};

}  // namespace

int main(int argc, char** argv) {
  cli::Program program{{{"chain", build_chain, {Parameter::whole("n", 256, 2, 100'000'000)}}},
                       adopt::FloatFlags::lockstep};
  program.adjust = [](StrategyKind& kind) {
    if (kind.name != "stream") return;
    kind.factory = [inner = kind.factory](const Target& target, const StrategyOptions& options) {
      return std::make_unique<SlowHost>(inner(target, options));
    };
  };
  return cli::run_process(argc, argv, program);
}
