#include <csignal>
#include <cstdlib>

#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/tests/support/planted.hpp>

namespace lockstep::test {
namespace {

class FaultOnOneRank final : public ForwardingStrategy {
 public:
  FaultOnOneRank(std::unique_ptr<Strategy> inner, std::string fault)
      : ForwardingStrategy(std::move(inner)), fault_(std::move(fault)) {}

  void queue(const Plan& plan) override {
    if (++plans_ < 7) return ForwardingStrategy::queue(plan);
    if (fault_ == "throws") throw EnvironmentError("the planted fault");
    if (fault_ == "refuses") throw NotSupported("the planted fault");
    if (fault_ == "dies") std::raise(SIGKILL);
    Plan stale = plan;
    for (Segment& segment : stale) {
      if (segment.name() == "halo") segment = {"halo", {segment.ops().begin(), segment.ops().end() - 1}};
    }
    ForwardingStrategy::queue(stale);
  }

 private:
  std::string fault_;
  int plans_ = 0;
};

}  // namespace

cli::Program planted_program() {
  const char* fault = std::getenv("LOCKSTEP_TEST_FAULT");
  cli::Program program = cli::full_program();
  if (fault == nullptr) return program;
  program.adjust = [fault](StrategyKind& kind) {
    kind.factory = [fault, inner = kind.factory](const Target& target, const StrategyOptions& options) {
      return std::make_unique<FaultOnOneRank>(inner(target, options), fault);
    };
  };
  return program;
}

}  // namespace lockstep::test
