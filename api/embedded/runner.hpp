// The two ways in which an adopted step is run inside its program.
#pragma once

#include <lockstep/api/embedded/own_loop.hpp>
#include <lockstep/strategies/registry.hpp>

namespace lockstep::embedded {

using Note = std::function<void(const std::string&)>;

inline constexpr const char* fused_name = "fused-jit";

/// It takes the program's steps under any of several strategies. Each function that has `most` takes up to so
/// many steps, and may throw `Unfit`.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Those that it may take, before any is checked. The last is the plainest.
  [[nodiscard]] virtual std::vector<std::string> strategies() const = 0;
  /// Learns from the next steps, and with `checks` tries each strategy on them. False if it needs more steps.
  virtual bool prepare(cudaStream_t stream, std::int64_t most, bool checks) = 0;
  /// Once it is prepared, makes `fused_name` one of its strategies, or says `why_not_fused`.
  virtual bool add_fusion(cudaStream_t stream, std::int64_t most) = 0;
  /// Once it is prepared: what the host is likely to spend on a fused step, which no faster one can repay.
  [[nodiscard]] virtual double host_seconds_of_fusion() const { return 0; }
  /// Gets ready for a strategy. That is not timed.
  virtual void use(const std::string& strategy) = 0;
  virtual void run(cudaStream_t stream, std::int64_t most) = 0;
  /// A count of the events that slow it down, such as instantiations.
  [[nodiscard]] virtual std::int64_t setbacks() const = 0;
  /// As in `Steps`.
  void abandon() {
    if (capture_) capture_->abandon();
  }

  std::string why_not_fused;

 protected:
  /// Makes `capture_`. Throws `Unfit` if CUPTI or the driver will not do.
  void start_guarding() try {
    if (!capture_) capture_.emplace();
  } catch (const Error& error) {
    throw Unfit{std::string("it cannot be captured safely, as ") + error.what()};
  }

  /// Throws `NotSupported` if this build or GPU has none.
  static std::unique_ptr<Strategy> fusing_strategy(const Registry& registry) {
    StrategyKind kind = registry.find(fused_name);
    if (kind.unavailable) throw NotSupported(*kind.unavailable);
    kind.options.is_embedded = true;
    return kind.make();
  }

  std::optional<capture::GuardedCapture> capture_;
};

/// The step is called once for each step, under capture. With `batches`, several go into one graph.
std::unique_ptr<Runner> capturing_runner(OwnLoop& loop, const Registry& registry, bool batches, Note note);
/// For a step with a period, which is captured once.
std::unique_ptr<Runner> replaying_runner(OwnLoop& loop, const Registry& registry, Note note);

}  // namespace lockstep::embedded
