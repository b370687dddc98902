// What an `Embedded` holds.
#pragma once

#include <lockstep/adopt/definition.hpp>
#include <lockstep/api/embedded.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep::embedded {

/// Its functions are those of `Embedded`.
class Steps {
 public:
  virtual ~Steps() = default;

  [[nodiscard]] virtual std::size_t workspace_bytes() const { return 0; }
  virtual void set_workspace(std::span<std::byte> /*memory*/) {}
  virtual void warm_up() = 0;
  virtual std::int64_t enqueue(CUstream_st* stream, std::int64_t steps) = 0;
  [[nodiscard]] virtual bool stopped() const { return false; }
  [[nodiscard]] virtual std::string strategy() const = 0;
  [[nodiscard]] virtual const Solver& solver() const = 0;
  /// Its context is gone, so it will never be destroyed.
  virtual void abandon() {}
};

std::unique_ptr<Steps> defined_steps(const Definition& definition, const Settings& settings,
                                     const std::string& strategy);
/// Only in a build with CUDA.
std::unique_ptr<Steps> adopted_steps(const Definition& definition, const Settings& settings,
                                     const EmbeddedOptions& options);

}  // namespace lockstep::embedded
