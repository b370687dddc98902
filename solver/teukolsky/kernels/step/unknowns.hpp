// The values of u, or of Pi, that one thread of the fused step takes through the stages. With adaptive steps
// it also measures their errors.
#pragma once

#include <lockstep/core/reduce.hpp>
#include <lockstep/solver/teukolsky/kernels/step/column.hpp>

namespace lockstep::teukolsky {

/// A magnitude that threads raise side by side. The bits of such doubles are ordered as their values are.
struct SharedMaximum {
  double* place;

  [[nodiscard]] LOCKSTEP_HD double load() const {
#ifdef __CUDA_ARCH__
    return *static_cast<volatile double*>(place);
#else
    double value = 0;
    __atomic_load(place, &value, __ATOMIC_RELAXED);
    return value;
#endif
  }

  LOCKSTEP_HD void raise(double value) const {
#ifdef __CUDA_ARCH__
    atomicMax(reinterpret_cast<long long*>(place), __double_as_longlong(value));
#else
    for (double seen = load();
         seen < value &&
         !__atomic_compare_exchange(place, &seen, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);) {
    }
#endif
  }
};

template <int Width, int Size, bool Adaptive>
class Unknowns {
  using Real = Lanes<Width>;
  using Value = Complex<Real>;
  using Points = Column<Width, Adaptive>;

 public:
  /// The input of the stage that is due; between steps, the state.
  LOCKSTEP_HD Value& operator[](int k) { return stages_[k].input; }
  LOCKSTEP_HD const Value& operator[](int k) const { return stages_[k].input; }

  /// Takes the slopes of a stage. An attempt has one more stage than a step: the slope at the new state,
  /// which completes the error. `first_row` counts the complex rows of a state.
  LOCKSTEP_HD void advance(const StepArgs& args, const Points& column, int first_row, int stage,
                           const std::array<Value, Size>& slopes) {
    if constexpr (Adaptive) {
      const double weight = column.tableau().error[stage];
      if (stage == 0) keep_scales(args, column, first_row, slopes);
      LOCKSTEP_UNROLL
      for (int k = 0; k < Size; ++k) {  // the error has no term in the second slope
        if (stage != 1) errors_[k] = stage == 0 ? weight * slopes[k] : fma(weight, slopes[k], errors_[k]);
      }
      if (stage == odeint::Tableau::stages) return measure(args, column, first_row);
    }
    advance_all(stages_, column.tableau(), stage, slopes);
  }

 private:
  /// Calls `body(place, row, lane)` for each double that the thread owns, with its place in the new state.
  template <class Body>
  LOCKSTEP_HD static void each_owned(const Tables& tables, const Points& column, int first_row, Body body) {
    double* first = column.out() + tables.u(first_row) + column.point();
    LOCKSTEP_UNROLL
    for (int lane = 0; lane < Width; ++lane) {
      if (!column.owns(column.point() + lane)) continue;
      LOCKSTEP_UNROLL
      for (int row = 0; row < 2 * Size; ++row) body(first + (row * tables.pitch + lane), row, lane);
    }
  }

  LOCKSTEP_HD static double part(const Value& value, int row, int lane) {
    return row % 2 == 0 ? value.re[lane] : value.im[lane];
  }

  /// No register is free for the scales, so they wait where the new state will go.
  LOCKSTEP_HD void keep_scales(const StepArgs& args, const Points& column, int first_row,
                               const std::array<Value, Size>& slopes) const {
    const double dt = args.controller->dt;
    const double tolerance = args.controller->tolerance;
    each_owned(args.tables, column, first_row, [&](double* place, int row, int lane) {
      *place = odeint::error_scale(part((*this)[row / 2], row, lane), part(slopes[row / 2], row, lane), dt,
                                   tolerance);
    });
  }

  /// It divides only where the quotient may exceed what is known so far, which soon becomes rare.
  LOCKSTEP_HD void measure(const StepArgs& args, const Points& column, int first_row) const {
    const SharedMaximum shared{
        &args.controller->errors[column.point() / Width % odeint::Controller::error_places]};
    const double known = shared.load();
    std::array<std::array<double, Width>, 2 * Size> scales;
    each_owned(args.tables, column, first_row,
               [&](const double* place, int row, int lane) { scales[row][lane] = *place; });
    double largest = known;
    each_owned(args.tables, column, first_row, [&](const double* /*place*/, int row, int lane) {
      const double error = std::abs(part(errors_[row / 2], row, lane));
      const double scale = scales[row][lane];
      if (!(error < largest * scale || (error == 0 && scale > 0))) largest = larger(largest, error / scale);
    });
    if (!(largest <= known))
      shared.raise(largest > known ? largest : std::numeric_limits<double>::infinity());
  }

  std::array<odeint::Stages<Value>, Size> stages_;
  std::array<Value, Adaptive ? Size : 0> errors_;
};

}  // namespace lockstep::teukolsky
