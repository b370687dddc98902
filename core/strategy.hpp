#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/core/plan.hpp>

namespace lockstep {

/// How finely a workload cuts its work into operations. Every grain gives the same bits.
enum class Grain {
  fine,        ///< the natural small kernels; for Teukolsky, several for each mode
  fused,       ///< one kernel for a right-hand side or an iteration
  fused_step,  ///< one kernel for one or more whole steps
};

/// What a workload must know to size its tiles. The defaults describe a modest GPU.
struct Processor {
  int units = 1;                                      ///< multiprocessors, or CPU threads
  std::size_t shared_bytes = std::size_t{64} * 1024;  ///< for each block
  int cluster_blocks = 1;
  int vector_lanes = 0;  ///< doubles in a CPU vector; 0 asks for the tiles of a GPU
  std::size_t cache_bytes = std::size_t{64} << 20U;  ///< of the last level
};

/// How a strategy that uses graphs builds them. Both ways give the same nodes and edges.
enum class GraphBuild { nodes, capture };

/// Where and how a strategy runs plans.
struct Target {
  Grain grain = Grain::fine;
  Place place = Place::host;
  Processor processor{};
  bool loops_on_device = false;  ///< so the host cannot look at one pass before it plans the next
  GraphBuild graph_build = GraphBuild::nodes;
  int handles = 2;  ///< of cuSOLVER, and so the most calls in flight
  /// With several ranks, the strategy's place in the registry, by which the others make the same. Without it
  /// rank 0 runs the whole grid alone.
  std::optional<int> on_all_ranks{};
};

/// A way to get plans to a processor. Work runs in the order of submission. One thread at a time may use
/// a strategy; separate strategies may run on separate threads.
class Strategy {
 public:
  explicit Strategy(const Target& target) : target_(target) {}
  virtual ~Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] virtual Counters counters() const = 0;

  /// The time that its threads have spent inside calls, if it keeps count.
  [[nodiscard]] virtual double seconds_in_calls() const { return 0; }

  /// Queues a plan. It may still be running when this returns. If the strategy cannot run one of its
  /// operations, it queues nothing and throws `NotSupported` with the name.
  virtual void submit(const Plan& plan) = 0;
  /// Queues a loop: pass by pass from the host, unless the strategy has a better way.
  virtual void repeat(const Loop& loop);

  /// Queues a plan in the order of the caller's cudaStream_t, which may be capturing. It allocates nothing
  /// and
  /// waits for nothing, provided that the strategy makes no graphs and has run the plan before.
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

 private:
  Target target_;
};

/// A strategy by name, before it holds any resource.
struct StrategyKind {
  std::string name;
  std::string summary;
  Target target;
  std::function<std::unique_ptr<Strategy>(const Target&)> factory;
  std::optional<std::string> unavailable{};  ///< why this machine or build cannot run it
  bool makes_graphs = false;
  bool only_calls = false;  ///< it takes plans of independent calls, and no others

  /// Throws `NotSupported` if it is unavailable.
  [[nodiscard]] std::unique_ptr<Strategy> make() const;
};

}  // namespace lockstep
