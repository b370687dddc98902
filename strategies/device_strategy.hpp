#pragma once

#include <map>

#include <lockstep/core/cuda/graph.hpp>
#include <lockstep/core/cuda/launch.hpp>
#include <lockstep/core/cuda/stream.hpp>
#include <lockstep/core/strategy.hpp>

namespace lockstep {

/// What the strategies that run on a GPU share: one stream that orders all their work, and the counters.
class DeviceStrategy : public Strategy {
 public:
  using Strategy::read;
  using Strategy::Strategy;

  [[nodiscard]] Counters counters() const final { return counters_; }
  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const override;
  void submit_to(CUstream_st* stream, const Plan& plan) final;
  void use_stream(const std::shared_ptr<CUstream_st>& stream) final { stream_ = cuda::Stream(stream); }
  void wait() final;
  void read(const Range& from, std::span<std::byte> to) final;
  void write(std::span<const std::byte> from, const Range& to) final;
  double time(const std::function<void()>& work) final;

 protected:
  /// By default, plain launches.
  void queue(const Plan& plan) override;
  /// The refusal of a strategy that puts the whole plan into one graph.
  [[nodiscard]] std::optional<std::string> refusal_as_one_graph(const Plan& plan) const;
  void submit_plain(const Segment& segment, cuda::Ordering ordering = cuda::Ordering::serial);

  cuda::Stream stream_;
  Counters counters_;

 private:
  cuda::Event handover_{cuda::Event::Use::ordering};
  cuda::Event start_{cuda::Event::Use::timing}, stop_{cuda::Event::Use::timing};
};

/// A `T` for each `Segment::slot`.
template <class T>
class BySlot {
 public:
  T& operator[](const Segment& segment) {
    const auto known = values_.find(segment.slot());
    return known != values_.end() ? known->second : values_[std::string(segment.slot())];
  }

 private:
  std::map<std::string, T, std::less<>> values_;
};

/// A strategy with a graph for each segment that asks for one. The other segments are launched plainly.
class SegmentGraphStrategy : public DeviceStrategy {
 public:
  using DeviceStrategy::DeviceStrategy;

  [[nodiscard]] std::optional<std::string> refusal(const Plan& plan) const final;

 protected:
  void queue(const Plan& plan) final;
  [[nodiscard]] virtual bool captures_each_time() const { return false; }
  virtual void submit_graphed(const Segment& segment) = 0;
  [[nodiscard]] cuda::Graph build(const Segment& segment) {
    return {segment, counters_, options().graph_build};
  }
};

}  // namespace lockstep
