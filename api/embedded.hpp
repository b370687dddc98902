// A solver inside your own CUDA program: its steps go into your stream, or into your capture of a larger
// graph. See docs/library.md.
#pragma once

#include <memory>

#include <lockstep/core/error.hpp>
#include <lockstep/core/field.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep {

/// Nothing was queued, and a capture under way is still valid.
class CaptureNotSupported : public NotSupported {
 public:
  enum class Cause { not_warmed_up, workspace_too_small, strategy_makes_graphs, operation_not_capturable };

  CaptureNotSupported(Cause cause, const std::string& message) : NotSupported(message), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// It lives on the device that is current when it is made. Its steps must never overlap, in replays of graphs
/// or otherwise, and graphs that hold its steps must be destroyed before it is.
class Embedded {
 public:
  /// `settings` are as for --set: "heat.n=64". It allocates, so make it outside any capture.
  explicit Embedded(const Definition& definition, const std::vector<std::string>& settings = {},
                    const std::string& strategy = "stream");
  ~Embedded();
  Embedded(Embedded&&) noexcept;
  Embedded& operator=(Embedded&&) noexcept;

  /// The room that its scratch arrays take: those that were made without contents.
  [[nodiscard]] std::size_t workspace_bytes() const;
  /// From the next warm-up on, they lie in this device memory; with null, in its own again. That warm-up
  /// keeps the state but moves it, so graphs and pointers from before are void.
  void set_workspace(void* memory, std::size_t bytes);

  /// Runs a step and takes it back, which loads every kernel. No step may be under way.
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
