#pragma once

#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// Passes everything on to another strategy, loops pass by pass. Derive from it to watch or change plans.
class ForwardingStrategy : public Strategy {
 public:
  using Strategy::read;

  explicit ForwardingStrategy(std::unique_ptr<Strategy> inner)
      : Strategy(inner->target(), inner->options()), inner_(std::move(inner)) {}

  [[nodiscard]] Counters counters() const override { return inner_->counters(); }
  [[nodiscard]] std::int64_t rehearsals() const override { return inner_->rehearsals(); }
  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override {
    return inner_->refusal(plan);
  }
  void use_stream(const std::shared_ptr<CUstream_st>& stream) override { inner_->use_stream(stream); }
  void wait() override { inner_->wait(); }
  void read(const Range& from, std::span<std::byte> to) override { inner_->read(from, to); }
  void write(std::span<const std::byte> from, const Range& to) override { inner_->write(from, to); }
  double time(const std::function<void()>& work) override { return inner_->time(work); }

 protected:
  void queue(const Plan& plan) override { inner_->submit(plan); }

  std::unique_ptr<Strategy> inner_;
};

/// Gives each plan to a function, which submits it, or parts of it, to the other strategy.
class Interceptor final : public ForwardingStrategy {
 public:
  using Handler = std::function<void(const Plan& plan, Strategy& inner)>;

  Interceptor(const StrategyKind& kind, Handler handler)
      : ForwardingStrategy(kind.make()), handler_(std::move(handler)) {}

 private:
  void queue(const Plan& plan) override { handler_(plan, *inner_); }

  Handler handler_;
};

}  // namespace lockstep
