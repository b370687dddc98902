// A solver inside your own CUDA program: your own loop under the fastest strategy (docs/embedded.md), or the
// steps of a `Definition` (docs/library.md). It compiles as C++17.
#pragma once

#include <memory>

#include <lockstep/adopt/adopted.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/field.hpp>

#if __cplusplus >= 202002L
#include <lockstep/adopt/definition.hpp>
#endif

namespace lockstep {

namespace embedded {
class Steps;
}

/// Nothing was queued, and a capture in progress is still valid.
class CaptureNotSupported : public NotSupported {
 public:
  enum class Cause { not_warmed_up, workspace_too_small, strategy_makes_graphs, operation_not_capturable };

  CaptureNotSupported(Cause cause, const std::string& message) : NotSupported(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct EmbeddedOptions {
  std::string strategy = "auto";        ///< a named one is still checked, but neither timed nor remembered
  std::vector<std::string> settings{};  ///< for `Adopted::setup`, as for --set: "heat.n=64"
  /// Hears, once, why steps run as they are. By default that goes to the standard error.
  std::function<void(const std::string&)> note{};
};

/// The solver lives on the device that is current when it is constructed. Its steps must never overlap, in
/// replays of graphs or otherwise, and graphs that hold its steps must be destroyed before it is. After
/// cudaDeviceReset it can only be destroyed.
class Embedded {
 public:
  /// `settings` are as for --set: "heat.n=64". It allocates, so make it outside any capture.
  explicit Embedded(const Definition& definition, const std::vector<std::string>& settings = {},
                    const std::string& strategy = "stream");
  /// It does not call the step.
  explicit Embedded(const Adopted& program, const EmbeddedOptions& options = {});
  ~Embedded();
  Embedded(Embedded&&) noexcept;
  Embedded& operator=(Embedded&&) noexcept;

  /// The memory that its scratch arrays need. Those are the arrays that were created without contents.
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// From the next warm-up on, the scratch arrays lie in this device memory; with null, in the solver's own
  /// again. That warm-up keeps the state but moves it, so earlier graphs and pointers become invalid.
  void set_workspace(void* memory, std::size_t bytes);

  /// For a `Definition`, runs one step, which loads every kernel, and then restores the state. No step may be
  /// in flight. For an `Adopted` it only loads what is needed: the checks are made on its first steps.
  void warm_up();
  /// Queues steps on a cudaStream_t, and returns how many. Outside a capture it first warms up, if it has
  /// not. An `Adopted` with a stop condition waits, and returns after the first step that meets that.
  std::int64_t enqueue(CUstream_st* stream, std::int64_t steps = 1);
  /// Whether the latest call of `enqueue` has met the stop condition.
  [[nodiscard]] bool stopped() const;
  /// The name of the one in use; "auto" while it is being chosen.
  [[nodiscard]] std::string strategy() const;

  /// The device memory of an array of the state.
  [[nodiscard]] void* data(const std::string& name) const;
  /// A copy on the host. Wait for your stream first.
  [[nodiscard]] Fields state() const;

 private:
  std::shared_ptr<embedded::Steps> steps_;
  bool has_per_thread_stream_ = false;
};

}  // namespace lockstep
