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

/// No register is free for the scales of the errors. They wait on a shelf in shared memory if it is
/// `Shelved`, and otherwise where the new state will go.
template <int Width, int Size, bool Adaptive, bool Shelved = false>
class Unknowns {
  using Real = Lanes<Width>;
  using Value = Complex<Real>;
  using Points = Column<Width, Adaptive>;

 public:
  /// The input of the stage that is due; between steps, the state.
  LOCKSTEP_HD Value& operator[](int k) { return stages_[k].input; }
  LOCKSTEP_HD const Value& operator[](int k) const { return stages_[k].input; }

  /// See `ShelfLayout`.
  LOCKSTEP_HD void use_shelf(double* shelf) { shelf_ = shelf; }

  /// Takes the slopes of a stage. An attempt has one more stage than a step: the slope at the new state,
  /// which completes the error. `first_row` counts the complex rows of a state.
  LOCKSTEP_HD void advance(const StepArgs& args, const Points& column, int first_row, int stage,
                           const std::array<Value, Size>& slopes) {
    if constexpr (Adaptive) {
      const double weight = column.tableau().error[stage];
      if (stage == 0) keep_scales(args, column, first_row, slopes);
      if (stage != 1) add_errors(stage, weight, slopes);  // the error has no term in the second slope
      if (Shelved && stage + 1 == odeint::Tableau::stages) known_ = maximum(args, column).load();
      if (stage == odeint::Tableau::stages) return measure(args, column, first_row);
    }
    advance_all(stages_, column.tableau(), stage, slopes);
  }

 private:
  /// Stage 2 holds the most sums, so the errors of three modes wait on the shelf until the next.
  LOCKSTEP_HD void add_errors(int stage, double weight, const std::array<Value, Size>& slopes) {
    constexpr bool is_crowded = Shelved && Size == 3;
    static_assert(!is_crowded || Width == 1, "a shelf is not aligned for vectors");
    LOCKSTEP_UNROLL
    for (int k = 0; k < Size; ++k) {
      if (is_crowded && stage == 3) errors_[k] = load_lanes<Real>(shelf_ + 2 * (Size + k) * Width, Width);
      errors_[k] = stage == 0 ? weight * slopes[k] : fma(weight, slopes[k], errors_[k]);
      if (is_crowded && stage == 2) store_lanes(errors_[k], shelf_ + 2 * (Size + k) * Width, Width);
    }
  }

  /// Calls `body(place, row, lane)` for each double that the thread owns, or for `All`, with the place of its
  /// scale.
  template <bool All = false, class Body>
  LOCKSTEP_HD void each_value(const Tables& tables, const Points& column, int first_row, Body body) const {
    double* first = Shelved ? shelf_ : column.out() + tables.u(first_row) + column.point();
    const std::int64_t pitch = Shelved ? Width : tables.pitch;
    LOCKSTEP_UNROLL
    for (int lane = 0; lane < Width; ++lane) {
      if (!All && !column.owns(column.point() + lane)) continue;
      LOCKSTEP_UNROLL
      for (int row = 0; row < 2 * Size; ++row) body(first + (row * pitch + lane), row, lane);
    }
  }

  LOCKSTEP_HD static SharedMaximum maximum(const StepArgs& args, const Points& column) {
    return {&args.controller->errors[column.point() / Width % odeint::Controller::error_places]};
  }

  LOCKSTEP_HD static double part(const Value& value, int row, int lane) {
    return row % 2 == 0 ? value.re[lane] : value.im[lane];
  }

  LOCKSTEP_HD void keep_scales(const StepArgs& args, const Points& column, int first_row,
                               const std::array<Value, Size>& slopes) const {
    const double dt = args.controller->dt;
    const double tolerance = args.controller->tolerance;
    each_value<Shelved>(args.tables, column, first_row, [&](double* place, int row, int lane) {
      *place = odeint::error_scale(part((*this)[row / 2], row, lane), part(slopes[row / 2], row, lane), dt,
                                   tolerance);
    });
  }

  /// It divides only where the quotient may exceed what is known so far, which soon becomes rare.
  LOCKSTEP_HD void measure(const StepArgs& args, const Points& column, int first_row) const {
    const SharedMaximum shared = maximum(args, column);
    const double known = Shelved ? known_ : shared.load();
    std::array<std::array<double, Width>, 2 * Size> scales;
    each_value<Shelved>(args.tables, column, first_row,
                        [&](const double* place, int row, int lane) { scales[row][lane] = *place; });
    double largest = known;
    each_value(args.tables, column, first_row, [&](const double* /*place*/, int row, int lane) {
      const double error = std::abs(part(errors_[row / 2], row, lane));
      const double scale = scales[row][lane];
      if (!(error < largest * scale || (error == 0 && scale > 0))) largest = larger(largest, error / scale);
    });
    if (!(largest <= known))
      shared.raise(largest > known ? largest : std::numeric_limits<double>::infinity());
  }

  std::array<odeint::Stages<Value>, Size> stages_;
  std::array<Value, Adaptive ? Size : 0> errors_;
  double* shelf_ = nullptr;
  double known_ = 0;  ///< the maximum, read a stage early to hide the latency
};

}  // namespace lockstep::teukolsky
