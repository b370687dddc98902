#pragma once

#include <lockstep/core/cuda/foreign_stream.hpp>
#include <lockstep/solver/custom/definition.hpp>

namespace lockstep::custom {

/// The device memory that the steps of a solver change, for a survey that takes steps outside any run.
class SolverMemory {
 public:
  using Contents = std::vector<std::vector<std::byte>>;

  /// Both must outlive it.
  SolverMemory(const Solver& solver, const std::optional<Tolerance>& tolerance, const ForeignStream& stream);

  /// Each waits first.
  [[nodiscard]] Contents read() const;
  void write(const Contents& contents) const;
  [[nodiscard]] Fields state() const;
  [[nodiscard]] bool has_stopped() const;

  [[nodiscard]] const ForeignStream& stream() const { return stream_; }

 private:
  [[nodiscard]] std::vector<std::byte> read(const Range& range) const;

  const Solver& solver_;
  std::optional<Tolerance> tolerance_;
  const ForeignStream& stream_;
  std::vector<Range> ranges_;
};

}  // namespace lockstep::custom
