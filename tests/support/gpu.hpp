// Small plans and counts for the tests of the GPU strategies.
#pragma once

#include <lockstep/tests/support/support.hpp>

namespace lockstep::test {

using Gpu = SubjectTest;
using odeint::State;

inline constexpr std::size_t length = 16;

inline void expect_counters(const Counters& actual, const Counters& expected) {
  for (const auto& [name, field] : counter_fields) EXPECT_EQ(actual.*field, expected.*field) << name;
}

/// The counters after the first step, and what ten more steps add.
inline std::pair<Counters, Counters> count(const char* name, unsigned features, TileSize tile = {}) {
  const auto strategy = subject_kind(name).make();
  Evolution evolution(std::make_shared<Problem>(seeded_case(0, 5, 300, features)), *strategy, tile);
  evolution.advance(1);
  const Counters first = strategy->counters();
  evolution.advance(10);
  return {first, strategy->counters() - first};
}

inline State filled(Strategy& strategy, double value) {
  State state(Place::device, {1, length, length});
  const std::vector<double> values(length, value);
  strategy.write(std::as_bytes(std::span(values)), state.range());
  return state;
}

/// A graphed segment of `nodes` kernels, each of which adds `weight` times `term` to `sum`.
inline Segment add_to(const State& sum, double weight, const State& term, int nodes = 1) {
  odeint::Recorder recorder;
  recorder.add(odeint::StageSum{sum, {sum, term}, {1.0, weight}});
  return {"add", std::vector<Op>(nodes, recorder.take()[0].ops()[0]), Segment::Launch::graphed};
}

inline void expect_all(Strategy& strategy, const State& state, double value) {
  EXPECT_EQ(strategy.read<double>(state.range()), std::vector<double>(length, value));
}

/// The GPU strategies that take the fine grain and that this GPU can run.
inline std::vector<StrategyKind> fine_kinds() {
  std::vector<StrategyKind> kinds;
  for (const Subject& subject : subjects()) {
    if (subject.kind.target.grain == Grain::fine && !subject.kind.unavailable) kinds.push_back(subject.kind);
  }
  return kinds;
}

}  // namespace lockstep::test
