// Odeint's steppers, specialised for `Algebra` so that an audit can have a step recorded at a later t.
#pragma once

#include <concepts>

#include <boost/numeric/odeint/stepper/base/explicit_error_stepper_base.hpp>
#include <boost/numeric/odeint/stepper/base/explicit_error_stepper_fsal_base.hpp>
#include <boost/numeric/odeint/stepper/base/explicit_stepper_base.hpp>
#include <boost/numeric/odeint/stepper/velocity_verlet.hpp>

#include <lockstep/solver/odeint/algebra.hpp>

namespace lockstep::odeint {

/// The same algebra under another name, so that a specialisation can derive from its own template.
template <class Own>
struct Unwatched : Own {
  using is_unwatched = void;
  Unwatched() = default;
  Unwatched(const Own& algebra) : Own(algebra) {}
};

template <class A>
concept Watched = std::derived_from<A, Algebra> && !requires {
  typename A::is_unwatched;
};

/// Adds the shift of `OdeintTimes` to t.
template <class Base>
class Shifting : public Base {
 public:
  using Base::Base;

  template <class System, class... Arguments>
  void do_step(System system, Arguments&&... arguments) {
    step(system, std::index_sequence_for<Arguments...>(), arguments...);
  }
  /// For a t in braces.
  template <class System, class X>
  void do_step(System system, X&& x, double t, double dt) {
    step(system, std::make_index_sequence<3>(), x, t, dt);
  }

 private:
  /// In every form of `do_step`, t and dt are the only numbers.
  template <class System, std::size_t... Index, class... Arguments>
  void step(System& system, std::index_sequence<Index...> /*indices*/, Arguments&... arguments) {
    static constexpr std::array is_number{std::is_convertible_v<Arguments&, double>...};
    static constexpr std::size_t t_index =
        std::find(is_number.begin(), is_number.end(), true) - is_number.begin();
    static constexpr std::size_t dt_index =
        is_number.rend() - std::find(is_number.rbegin(), is_number.rend(), true) - 1;
    const auto all = std::tie(arguments...);
    auto t = static_cast<double>(std::get<t_index>(all));
    if (ArrayLog* log = ArrayLog::current()) {
      if (log->times.shift != 0) t += log->times.shift;
      log->times.length += static_cast<double>(std::get<dt_index>(all));
    }
    Base::do_step(system, std::get<(Index == t_index ? 0 : 1)>(std::tie(std::as_const(t), arguments))...);
  }
};

}  // namespace lockstep::odeint

namespace boost::numeric::odeint {

template <class Stepper, unsigned short Order, class X, class Value, class Deriv, class Time,
          lockstep::odeint::Watched A, class Operations, class Resizer>
class explicit_stepper_base<Stepper, Order, X, Value, Deriv, Time, A, Operations, Resizer>
    : public lockstep::odeint::Shifting<explicit_stepper_base<
          Stepper, Order, X, Value, Deriv, Time, lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit_stepper_base(const A& algebra = A()) : explicit_stepper_base::Shifting(algebra) {}
};

template <class Stepper, unsigned short Order, unsigned short StepperOrder, unsigned short ErrorOrder,
          class X, class Value, class Deriv, class Time, lockstep::odeint::Watched A, class Operations,
          class Resizer>
class explicit_error_stepper_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time, A,
                                  Operations, Resizer>
    : public lockstep::odeint::Shifting<
          explicit_error_stepper_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time,
                                      lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit_error_stepper_base(const A& algebra = A()) : explicit_error_stepper_base::Shifting(algebra) {}
};

template <class Stepper, unsigned short Order, unsigned short StepperOrder, unsigned short ErrorOrder,
          class X, class Value, class Deriv, class Time, lockstep::odeint::Watched A, class Operations,
          class Resizer>
class explicit_error_stepper_fsal_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time, A,
                                       Operations, Resizer>
    : public lockstep::odeint::Shifting<
          explicit_error_stepper_fsal_base<Stepper, Order, StepperOrder, ErrorOrder, X, Value, Deriv, Time,
                                           lockstep::odeint::Unwatched<A>, Operations, Resizer>> {
 public:
  using algebra_type = A;
  explicit_error_stepper_fsal_base(const A& algebra = A())
      : explicit_error_stepper_fsal_base::Shifting(algebra) {}
};

template <class X, class Velocity, class Value, class Acceleration, class Time, class TimeSquared,
          lockstep::odeint::Watched A, class Operations, class Resizer>
class velocity_verlet<X, Velocity, Value, Acceleration, Time, TimeSquared, A, Operations, Resizer>
    : public lockstep::odeint::Shifting<
          velocity_verlet<X, Velocity, Value, Acceleration, Time, TimeSquared, lockstep::odeint::Unwatched<A>,
                          Operations, Resizer>> {
 public:
  using algebra_type = A;
  velocity_verlet(const A& algebra = A()) : velocity_verlet::Shifting(algebra) {}
};

}  // namespace boost::numeric::odeint
