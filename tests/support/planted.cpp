#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <lockstep/cli/built_in/program.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/forwarding_strategy.hpp>
#include <lockstep/io/files.hpp>
#include <lockstep/tests/support/chaotic.hpp>
#include <lockstep/tests/support/command_test.hpp>
#include <lockstep/tests/support/planted.hpp>

#if LOCKSTEP_CUDA
#include <cuda_runtime_api.h>

#include <lockstep/api/adopt.hpp>
#endif

namespace lockstep::test {
namespace {

class FaultOnOneRank final : public ForwardingStrategy {
 public:
  FaultOnOneRank(std::unique_ptr<Strategy> inner, std::string fault)
      : ForwardingStrategy(std::move(inner)), fault_(std::move(fault)) {}

  void queue(const Plan& plan) override {
    const bool is_audit = plan.size() == 1;
    if (is_audit || ++plans_ < 7) return ForwardingStrategy::queue(plan);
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

/// Faults for the gate to find.
class FaultInOneBuild final : public ForwardingStrategy {
 public:
  FaultInOneBuild(std::unique_ptr<Strategy> inner, std::string fault)
      : ForwardingStrategy(std::move(inner)), fault_(std::move(fault)) {}

  static bool knows(std::string_view fault) {
    return fault == "slow" || fault == "flips" || fault == "cheats" || fault == "hangs";
  }

  void queue(const Plan& plan) override {
    if (fault_ == "hangs") {
      write_text("hanging", "");
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
    for (const Segment& segment : plan) {
      // A timed step must stand out even if it waits for a GPU that other tests are using.
      if (fault_ == "slow" && segment.ops().at(0).name == "rotate")
        std::this_thread::sleep_for(std::chrono::microseconds(timed_ ? 2000 : 500));
    }
    if (fault_ != "cheats" || !timed_) ForwardingStrategy::queue(plan);
  }

  void write(std::span<const std::byte> from, const Range& to) override {
    std::vector<std::byte> changed(from.begin(), from.end());
    const bool is_row_of_state = to.bytes < to.buffer->bytes();  // the audits write whole arrays
    if (fault_ == "flips" && is_row_of_state) changed.at(0) ^= std::byte{1};
    ForwardingStrategy::write(changed, to);
  }

  double time(const std::function<void()>& work) override {
    timed_ = true;
    return ForwardingStrategy::time(work);
  }

 private:
  std::string fault_;
  bool timed_ = false;
};

double variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atof(value) : 0;
}

/// The environment plants its faults.
Definition planted_solver() {
  const auto step = static_cast<std::int64_t>(variable("STEP"));
  Definition solver = chaotic(
      [=](Logistic& map) {
        map = {map.x, map.step, variable("ROUNDING"), step, variable("KICK")};
      },
      20'000);
  solver.build = [=, build = solver.build](const Settings& settings) {
    Solver built = build(settings);
    const auto sleep = [=, done = built.step_number,
                        time = std::chrono::duration<double, std::milli>(variable("SLEEP_MS"))] {
      if (*done.data() == step) std::this_thread::sleep_for(time);
      static std::atomic slow_steps = static_cast<std::int64_t>(variable("SLOW_STEPS"));  // of this process
      if (slow_steps-- > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    if (settings.place() == Place::host)
      built.step.emplace_back(
          "sleep", std::vector<Op>{{"sleep", Call({nullptr, sleep}), {built.step_number.range()}}});
    return built;
  };
  if (variable("TOLERANCE") > 0) solver.tolerance = {.absolute = variable("TOLERANCE")};
  solver.accuracy = {{"planted", [](const FinalState&) { return variable("ERROR"); }, 1}};
  return solver;
}

#if LOCKSTEP_CUDA
/// An adopted step whose host code sleeps in one step, and whose launches never change.
Definition sleepy_loop() {
  const auto set_up = [](const Settings& /*settings*/, Adopted& loop) {
    const Array<int> x(Place::device, std::vector<int>(8));
    const auto done = std::make_shared<double>();
    loop.state = {borrow("x", x.data(), x.size())};
    loop.reset = [=] { *done = 0; };
    loop.step = [=, step = variable("STEP"),
                 time =
                     std::chrono::duration<double, std::milli>(variable("SLEEP_MS"))](cudaStream_t stream) {
      cudaMemsetAsync(x.data(), 1, x.range().bytes, stream);
      if (++*done == step) std::this_thread::sleep_for(time);
    };
  };
  return definition_of({.name = "sleepy", .setup = set_up, .steps = 5000});
}
#endif

}  // namespace

cli::Program planted_program() {
  const char* fault = std::getenv("LOCKSTEP_TEST_FAULT");
  cli::Program program = cli::full_program();
  if (variable("CHAOS") != 0) program.definitions = {planted_solver()};
#if LOCKSTEP_CUDA
  if (variable("SLEEPY") != 0) program.definitions = {sleepy_loop()};
#endif
  if (fault == nullptr) return program;
  program.adjust = [fault](StrategyKind& kind) {
    const bool only_fused = std::string_view(fault) == "fused-cheats";
    if (only_fused && kind.name != "cpu-fused") return;
    kind.factory = [fault = only_fused ? "cheats" : fault, inner = kind.factory](
                       const Target& target, const StrategyOptions& options) -> std::unique_ptr<Strategy> {
      if (FaultInOneBuild::knows(fault))
        return std::make_unique<FaultInOneBuild>(inner(target, options), fault);
      return std::make_unique<FaultOnOneRank>(inner(target, options), fault);
    };
  };
  return program;
}

}  // namespace lockstep::test
