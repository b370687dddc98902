// `lockstep` with a fault planted, for bench/programs/prove-gate. LOCKSTEP_PLANT is "slow" or "bit".
#include <cstdlib>
#include <iostream>

#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/core/support/stopwatch.hpp>

namespace {

using namespace lockstep;

/// Takes 10% longer to complete whatever is timed.
class Slow final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  double time(const std::function<void()>& work) override {
    const Stopwatch watch;
    const double seconds = ForwardingStrategy::time(work);
    for (const double until = 1.1 * watch.seconds(); watch.seconds() < until;) {
    }
    return seconds;
  }
};

/// Flips the last bit of the first value of an initial state. All strategies still agree with each other.
class OneBit final : public ForwardingStrategy {
 public:
  using ForwardingStrategy::ForwardingStrategy;

  void write(std::span<const std::byte> from, const Range& to) override {
    std::vector<std::byte> changed(from.begin(), from.end());
    if (changed.size() > sizeof(std::int64_t)) changed[0] ^= std::byte{1};  // not the step number
    ForwardingStrategy::write(changed, to);
  }
};

template <class Fault>
void plant(StrategyKind& kind) {
  kind.factory = [inner = kind.factory](const Target& target, const StrategyOptions& options) {
    return std::make_unique<Fault>(inner(target, options));
  };
}

}  // namespace

int main(int argc, char** argv) {
  const char* variable = std::getenv("LOCKSTEP_PLANT");
  const std::string_view fault = variable != nullptr ? variable : "";
  if (fault != "slow" && fault != "bit") {
    std::cerr << "set LOCKSTEP_PLANT to slow or bit\n";
    return cli::bad_input;
  }
  cli::Program program = cli::full_program();
  program.adjust = fault == "slow" ? plant<Slow> : plant<OneBit>;
  return cli::run_process(argc, argv, program);
}
