// A plan is replayed, so it would freeze a `t` that a system copies into a functor. To find that, Odeint's
// steppers are specialised for `Algebra`: in a trial build they record their step again at later times.
#pragma once

#include <concepts>

#include <boost/numeric/odeint/stepper/base/explicit_error_stepper_base.hpp>
#include <boost/numeric/odeint/stepper/base/explicit_error_stepper_fsal_base.hpp>
#include <boost/numeric/odeint/stepper/base/explicit_stepper_base.hpp>
#include <boost/numeric/odeint/stepper/velocity_verlet.hpp>

#include <lockstep/solver/odeint/algebra.hpp>

namespace lockstep::odeint {

/// The name of an operation that `step` records otherwise when it starts some of `steps` steps later.
std::optional<std::string> operation_that_follows_the_time(
    Recorder& recorder, std::int64_t steps, const std::function<void(double steps_later)>& step);

/// The same algebra under another name, so that a specialisation can derive from its own template.
template <class Own>
struct Unwatched : Own {
  using is_unwatched = void;
  Unwatched() = default;
  Unwatched(const Own& algebra) : Own(algebra) {}  // NOLINT(google-explicit-constructor): Odeint converts it
};

template <class A>
concept Watched = std::derived_from<A, Algebra> && !requires {
  typename A::is_unwatched;
};

template <class Base>
class TimeTrial : public Base {
 public:
  using Base::Base;

  template <class System, class... Arguments>
  void do_step(System system, Arguments&&... arguments) {
    Base::do_step(system, arguments...);
    ArrayLog* log = ArrayLog::current();
    if (log != nullptr) log->uses_odeint = true;
    if (log == nullptr || log->trial_steps == 0 || log->follows_the_time) return;
    log->follows_the_time = operation_that_follows_the_time(
        this->algebra().own_recorder(), log->trial_steps, [&](double steps_later) {
          step_later(system, steps_later, std::index_sequence_for<Arguments...>(), arguments...);
        });
  }

 private:
  /// In every form of `do_step`, t and dt are the only numbers.
  template <class System, std::size_t... Index, class... Arguments>
  void step_later(System& system, double steps, std::index_sequence<Index...> /*indices*/,
                  Arguments&... arguments) {
    static constexpr std::array is_number{std::is_arithmetic_v<Arguments>...};
    static constexpr std::size_t t_index =
        std::find(is_number.begin(), is_number.end(), true) - is_number.begin();
    static constexpr std::size_t dt_index =
        is_number.rend() - std::find(is_number.rbegin(), is_number.rend(), true) - 1;
    const auto all = std::tie(arguments...);
    const double t = std::get<t_index>(all) + steps * std::get<dt_index>(all);
    Base::do_step(system, std::get < Index == t_index ? 0 : 1 > (std::tie(t, arguments))...);
  }
};

}  // namespace lockstep::odeint

namespace boost::numeric::odeint {

template <class Stepper, unsigned short Order, class X, class Value, class Deriv, class Time,
          lockstep::odeint::Watched A, class Operations, class Resizer>
class explicit_stepper_base<Stepper, Order, X, Value, Deriv, Time, A, Operations, Resizer>
    : public lockstep::odeint::TimeTrial<explicit_stepper_base<
          Stepper, Order, X, Value, Deriv, Time, lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit explicit_stepper_base(const A& algebra = A()) : explicit_stepper_base::TimeTrial(algebra) {}
};

template <class Stepper, unsigned short Order, unsigned short StepperOrder, unsigned short ErrorOrder,
          class X, class Value, class Deriv, class Time, lockstep::odeint::Watched A, class Operations,
          class Resizer>
class explicit_error_stepper_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time, A,
                                  Operations, Resizer>
    : public lockstep::odeint::TimeTrial<
          explicit_error_stepper_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time,
                                      lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit explicit_error_stepper_base(const A& algebra = A())
      : explicit_error_stepper_base::TimeTrial(algebra) {}
};

template <class Stepper, unsigned short Order, unsigned short StepperOrder, unsigned short ErrorOrder,
          class X, class Value, class Deriv, class Time, lockstep::odeint::Watched A, class Operations,
          class Resizer>
class explicit_error_stepper_fsal_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time, A,
                                       Operations, Resizer>
    : public lockstep::odeint::TimeTrial<
          explicit_error_stepper_fsal_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time,
                                           lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit explicit_error_stepper_fsal_base(const A& algebra = A())
      : explicit_error_stepper_fsal_base::TimeTrial(algebra) {}
};

template <class X, class Velocity, class Value, class Acceleration, class Time, class TimeSquared,
          lockstep::odeint::Watched A, class Operations, class Resizer>
class velocity_verlet<X, Velocity, Value, Acceleration, Time, TimeSquared, A, Operations, Resizer>
    : public lockstep::odeint::TimeTrial<
          velocity_verlet<X, Velocity, Value, Acceleration, Time, TimeSquared, lockstep::odeint::Unwatched<A>,
                          Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit velocity_verlet(const A& algebra = A()) : velocity_verlet::TimeTrial(algebra) {}
};

}  // namespace boost::numeric::odeint
