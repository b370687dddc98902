// Lets Boost.Odeint's steppers run on `State`. A step computes nothing: it records a plan.
#pragma once

#include <vector>

#include <boost/numeric/odeint/stepper/detail/rotating_buffer.hpp>
#include <boost/numeric/odeint/util/copy.hpp>
#include <boost/numeric/odeint/util/is_resizeable.hpp>
#include <boost/numeric/odeint/util/resize.hpp>
#include <boost/numeric/odeint/util/same_size.hpp>
#include <boost/numeric/odeint/util/state_wrapper.hpp>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/odeint/recorder.hpp>

namespace lockstep::odeint {

/// Odeint's scale_sumN for any N. It holds the weights, and the algebra does the rest.
template <class...>
struct ScaleSum {
  template <class... Weight>
  explicit ScaleSum(Weight... weight) : weights{weight...} {}
  std::vector<double> weights;
};

struct Operations {
  // clang-format off
  template <class... T> using scale_sum1 = ScaleSum<T...>;
  template <class... T> using scale_sum2 = ScaleSum<T...>;
  template <class... T> using scale_sum3 = ScaleSum<T...>;
  template <class... T> using scale_sum4 = ScaleSum<T...>;
  template <class... T> using scale_sum5 = ScaleSum<T...>;
  template <class... T> using scale_sum6 = ScaleSum<T...>;
  template <class... T> using scale_sum7 = ScaleSum<T...>;
  // clang-format on
};

/// Odeint copies its algebra, so this only points to the recorder.
class Algebra {
 public:
  explicit Algebra(Recorder& recorder) : recorder_(&recorder) {}

  // Each takes the result, the terms and a `ScaleSum`.
  // clang-format off
  template <class... A> void for_each2(const A&... a) const { record(a...); }
  template <class... A> void for_each3(const A&... a) const { record(a...); }
  template <class... A> void for_each4(const A&... a) const { record(a...); }
  template <class... A> void for_each5(const A&... a) const { record(a...); }
  template <class... A> void for_each6(const A&... a) const { record(a...); }
  template <class... A> void for_each7(const A&... a) const { record(a...); }
  template <class... A> void for_each8(const A&... a) const { record(a...); }
  // clang-format on

 private:
  static void collect(StageSum& sum, const State& term) { sum.terms.push_back(term); }
  template <class... T>
  static void collect(StageSum& sum, const ScaleSum<T...>& operation) {
    sum.weights = operation.weights;
  }

  template <class... Rest>
  void record(const State& out, const Rest&... rest) const {
    StageSum sum{out, {}, {}};
    (collect(sum, rest), ...);
    recorder_->add(std::move(sum));
  }

  Recorder* recorder_;
};

/// Only so that the specialisation below can derive from the template that it specialises.
template <class Wrapper>
struct PastSlope : Wrapper {};

}  // namespace lockstep::odeint

namespace boost::numeric::odeint {

/// Odeint dispatches on `boost::true_type` in older versions and on `std::true_type` in newer ones. Its own
/// answer for a vector is the right one in both.
template <>
struct is_resizeable<lockstep::odeint::State> : is_resizeable<std::vector<double>> {};

template <>
struct same_size_impl<lockstep::odeint::State, lockstep::odeint::State> {
  static bool same_size(const lockstep::odeint::State& a, const lockstep::odeint::State& b) {
    return a.layout == b.layout;
  }
};

template <>
struct resize_impl<lockstep::odeint::State, lockstep::odeint::State> {
  static void resize(lockstep::odeint::State& state, const lockstep::odeint::State& like) {
    state = lockstep::odeint::State(like.values.place(), like.layout);
    state.is_steppers = true;
  }
};

/// Odeint's `copy` bypasses the algebra, so it could not be recorded. Step out of place, which needs none.
template <>
struct copy_impl<lockstep::odeint::State, lockstep::odeint::State> {
  [[noreturn]] static void copy(const lockstep::odeint::State& /*from*/, lockstep::odeint::State& /*to*/) {
    throw lockstep::NotSupported("Odeint copies the state in this call; step out of place instead");
  }
};

/// The history of a multistep method. It is rotated on the host, which a plan that is replayed cannot follow.
template <class Enabler, std::size_t Steps>
class detail::rotating_buffer<state_wrapper<lockstep::odeint::State, Enabler>, Steps>
    : public rotating_buffer<lockstep::odeint::PastSlope<state_wrapper<lockstep::odeint::State, Enabler>>,
                             Steps> {
 public:
  rotating_buffer() {
    if (lockstep::ArrayLog* log = lockstep::ArrayLog::current(); log != nullptr && Steps > 1)
      log->has_multistep_history = true;
  }
};

}  // namespace boost::numeric::odeint
