#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/plan.hpp>
#include <lockstep/core/stop_condition.hpp>
#include <lockstep/core/target.hpp>

namespace lockstep {

/// How a strategy that uses graphs builds them. Both ways give the same nodes and edges.
enum class GraphBuild { nodes, capture };

/// Settings of a strategy that change no plan.
struct StrategyOptions {
  GraphBuild graph_build = GraphBuild::nodes;
  int handles = 2;  ///< of cuSOLVER, and so the most calls in flight
  /// Fused code is checked again as a run goes on, since a footprint may be right at first and wrong later.
  bool rechecks = false;
  /// It runs inside a program whose other streams may be reading whatever the steps do not write.
  bool is_embedded = false;
  /// For tests of the fusion of captured kernels: a candidate that gives other bits is an error, and the
  /// last that fuses anything is taken, without a timing.
  bool tries_every_fusion = false;
  /// Under MPI, the strategy's index in the registry, from which the other ranks make the same strategy. If
  /// it is not set, rank 0 runs the whole grid alone.
  std::optional<int> team_index{};
};

struct LoopOutcome {
  std::int64_t passes = 0;
  bool stopped = false;  ///< by its condition, which the last pass that is allowed may meet too
};

/// A way to launch plans. Work runs in the order of submission. One thread at a time may use a strategy;
/// separate strategies may run on separate threads.
class Strategy {
 public:
  Strategy(const Target& target, const StrategyOptions& options) : target_(target), options_(options) {}
  virtual ~Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const StrategyOptions& options() const { return options_; }
  [[nodiscard]] virtual Counters counters() const = 0;

  /// The time that its threads have spent inside calls, if it measures that.
  [[nodiscard]] virtual double seconds_in_calls() const { return 0; }

  /// How often it has run work of its own, to tune or check its code. A timing that includes that is void.
  [[nodiscard]] virtual std::int64_t rehearsals() const { return 0; }

  /// What it has made of the latest plans, for a user to read; usually nothing.
  [[nodiscard]] virtual std::string remark() const { return ""; }

  /// If it has code that it checks as a run goes on, it does so on the next steps, and returns true.
  virtual bool recheck_next_steps() { return false; }

  /// Why it cannot run this plan, naming the operation; nothing if it can. It neither runs nor compiles.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Plan& plan) const = 0;

  /// Queues a plan, which may still be running when this returns. If the strategy refuses the plan, it queues
  /// nothing and throws `NotSupported`.
  void submit(const Plan& plan);
  /// The same for a loop. Every plan of the cycle is checked before the first pass is queued.
  void repeat(const Loop& loop);
  /// Likewise, but it tests `stop` after every pass, in place of the loop's own flag, and waits.
  LoopOutcome repeat_until(const Loop& loop, const StopCondition& stop);

  /// From now on, a strategy for a GPU orders its work on this cudaStream_t. No work may be queued.
  virtual void use_stream(const std::shared_ptr<CUstream_st>& /*stream*/) {}

  /// Queues a plan in the order of the caller's cudaStream_t, which may be capturing. It neither allocates
  /// nor waits, provided that the strategy makes no graphs and has run the plan before.
  virtual void submit_to(CUstream_st* stream, const Plan& plan);

  /// These wait for all that was queued, and count as one host wait each.
  virtual void wait() = 0;
  virtual void read(const Range& from, std::span<std::byte> to) = 0;
  virtual void write(std::span<const std::byte> from, const Range& to) = 0;

  /// Runs `work` and waits. Returns the seconds that the processor spent from its first to its last plan.
  virtual double time(const std::function<void()>& work);

  template <class T>
  std::vector<T> read(const Range& from) {
    std::vector<T> values(from.bytes / sizeof(T));
    read(from, std::as_writable_bytes(std::span(values)));
    return values;
  }

 protected:
  /// Makes the code for a plan that `refusal` has accepted. It queues nothing, and may throw `NotSupported`.
  virtual void prepare(const Plan& /*plan*/) {}
  /// Asks `refusal`, and then prepares the plan.
  void accept(const Plan& plan);
  /// Queues a plan that has been accepted.
  virtual void queue(const Plan& plan) = 0;
  /// Queues a loop of at least one pass whose plans were accepted. By default the host queues each pass.
  virtual void queue_loop(const Loop& loop);
  /// By default the host also reads the value after each pass.
  virtual LoopOutcome run_until(const Loop& loop, const StopCondition& stop);

 private:
  /// False for a loop with nothing to do.
  [[nodiscard]] bool accept(const Loop& loop);

  Target target_;
  StrategyOptions options_;
};

/// "operation 'NAME' COMPLAINT" for the first call of `plan` that `accepts` turns down.
std::optional<std::string> first_refused_call(const Plan& plan, bool (*accepts)(const Call::Body&),
                                              const char* complaint);

/// A strategy by name, before it holds any resource.
struct StrategyKind {
  using Factory = std::function<std::unique_ptr<Strategy>(const Target&, const StrategyOptions&)>;

  std::string name;
  std::string summary;
  Target target;
  Factory factory;
  StrategyOptions options{};
  std::optional<std::string> unavailable{};  ///< why this machine or build cannot run it
  bool makes_graphs = false;
  bool only_calls = false;  ///< it takes plans of independent calls, and no others
  /// For a strategy that compiles its plans: does so for one of the same form, on any thread, without the
  /// GPU.
  std::function<void(const Plan&)> compile_ahead{};

  /// Throws `NotSupported` if it is unavailable.
  [[nodiscard]] std::unique_ptr<Strategy> make() const;
};

}  // namespace lockstep
