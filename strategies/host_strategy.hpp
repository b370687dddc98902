#pragma once

#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// What the strategies that run on the CPU share. Their work is complete when `submit` returns.
class HostStrategy : public Strategy {
 public:
  using Strategy::read;
  using Strategy::Strategy;

  [[nodiscard]] Counters counters() const final { return counters_; }
  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const final;
  void wait() final { ++counters_.host_waits; }
  void read(const Range& from, std::span<std::byte> to) final;
  void write(std::span<const std::byte> from, const Range& to) final;

 protected:
  void queue(const Plan& plan) final;
  /// By default, each operation in order, and each tile in order.
  virtual void run_segment(const Segment& segment);
  virtual void run_kernel(const Kernel& kernel);
  void run_op(const Op& op);

 private:
  Counters counters_;
};

}  // namespace lockstep
