// A solver inside your own CUDA program: its steps go into your stream, or into your capture of a larger
// graph. See docs/library.md.
#pragma once

#include <memory>

#include <lockstep/adopt/definition.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/field.hpp>

namespace lockstep {

/// Nothing was queued, and a capture in progress is still valid.
class CaptureNotSupported : public NotSupported {
 public:
  enum class Cause { not_warmed_up, workspace_too_small, strategy_makes_graphs, operation_not_capturable };

  CaptureNotSupported(Cause cause, const std::string& message) : NotSupported(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// The solver lives on the device that is current when it is constructed. Its steps must never overlap, in
/// replays of graphs or otherwise, and graphs that hold its steps must be destroyed before it is.
class Embedded {
 public:
  /// `settings` are as for --set: "heat.n=64". It allocates, so make it outside any capture.
  explicit Embedded(const Definition& definition, const std::vector<std::string>& settings = {},
                    const std::string& strategy = "stream");
  ~Embedded();
  Embedded(Embedded&&) noexcept;
  Embedded& operator=(Embedded&&) noexcept;

  /// The memory that its scratch arrays need. Those are the arrays that were created without contents.
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// From the next warm-up on, the scratch arrays lie in this device memory; with null, in the solver's own
  /// again. That warm-up keeps the state but moves it, so earlier graphs and pointers become invalid.
  void set_workspace(void* memory, std::size_t bytes);

  /// Runs one step, which loads every kernel, and then restores the state. No step may be in flight.
  void warm_up();
  /// Queues one step on a cudaStream_t. Outside a capture it first warms up, if it has not.
  void enqueue(CUstream_st* stream);

  /// The device memory of an array of the state.
  [[nodiscard]] void* data(const std::string& name) const;
  /// A copy on the host. Wait for your stream first.
  [[nodiscard]] Fields state() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace lockstep
