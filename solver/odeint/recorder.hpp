#pragma once

#include <map>
#include <optional>

#include <lockstep/core/plan.hpp>
#include <lockstep/solver/odeint/weighted_sum.hpp>

namespace lockstep::odeint {

/// A handle to a vector of doubles on the host or a device. Copies share the values.
struct State {
  Layout layout{};
  Array<double> values{};
  bool is_steppers = false;  ///< Odeint made it, for a stepper's own use

  State() = default;
  State(Place place, const Layout& shape) : layout(shape), values(place, shape.size()) {}
  /// One row with these values.
  template <class Allocator>  // so that a list in braces still means a layout
  State(Place place, const std::vector<double, Allocator>& first)
      : layout{1, std::ssize(first), std::ssize(first)}, values(place, first) {}

  [[nodiscard]] double* data() const { return values.data(); }
  [[nodiscard]] Range range() const { return values.range(); }
  [[nodiscard]] Range rows(std::int64_t first, std::int64_t count) const {
    return values.range(first * layout.pitch, count * layout.pitch);
  }
};

/// out = the sum of weights[k] terms[k].
struct StageSum {
  State out;
  std::vector<State> terms;
  std::vector<double> weights;

  [[nodiscard]] WeightedSum functor() const;
  /// The terms other than `out`.
  [[nodiscard]] std::vector<Range> reads() const;
};

/// Collects what a stepper and its system ask for into a plan. Nothing runs until a strategy gets the plan.
class Recorder {
 public:
  void add(StageSum sum);
  void add(Segment segment);
  /// A right-hand side of one operation.
  void add(const Op& op) { add(Segment(op.name, {op}, Segment::Launch::graphed)); }

  /// If the last thing added is the sum that makes `state`, removes and returns it, for a right-hand side
  /// that computes the sum itself.
  std::optional<StageSum> absorb_sum(const State& state);

  /// Returns the plan, and starts a new one.
  Plan take();

 private:
  /// A sum of a position, a velocity and an acceleration, and its place in the plan.
  struct Drift {
    std::size_t segment;
    State velocity, acceleration;
  };
  /// The steps of one `velocity_verlet`.
  struct Verlet {
    Drift first;
    State last_acceleration;
  };

  void flush();
  void notice_verlet(const StageSum& sum);
  void keep_acceleration(const Verlet& verlet);

  Plan plan_;
  std::map<const double*, Drift> latest_drifts_;  ///< by acceleration
  std::vector<Verlet> verlets_;
  std::optional<StageSum> pending_;
};

}  // namespace lockstep::odeint
