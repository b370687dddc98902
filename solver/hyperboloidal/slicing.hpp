// The hyperboloidal coordinates, in portable arithmetic. docs/teukolsky/equations.md defines the symbols.
#pragma once

#include <lockstep/solver/hyperboloidal/case.hpp>
#include <lockstep/solver/teukolsky/physics/kerr.hpp>

namespace lockstep::hyperboloidal {

class Slicing {
 public:
  /// What the equation's coefficients at a point are made of.
  struct Point {
    double inverse_r;  ///< R
    double e, j;       ///< d ln(1 + L R) / dR, and dx / dR
    double g0, h0;
    double c, g, h;  ///< the factors of the three second derivatives
  };
  /// How a point between the ends lies in the coordinates of the r* form.
  struct Inner {
    double r, delta, r_star;
    double height;  ///< tau - t
    double twist;
  };

  Slicing(const Equation& equation, const Grid& grid);

  [[nodiscard]] const teukolsky::Kerr& kerr() const { return kerr_; }
  /// h
  [[nodiscard]] double spacing() const { return 1.0 / last_; }
  [[nodiscard]] Point at(int point) const;
  [[nodiscard]] Inner inner(int point) const;

  /// It is infinite at point 0.
  [[nodiscard]] double radius(int point) const {
    return point == last_ ? kerr_.outer() : 1 / inverse_radius(point);
  }
  /// Where a radius is, in points from null infinity. One inside the horizon counts as the horizon.
  [[nodiscard]] double index_of(double r) const;
  /// The point that is nearest in 1 / r.
  [[nodiscard]] int nearest(double r) const;
  /// The distance in r between the points round a radius.
  [[nodiscard]] double radial_spacing(double r) const;
  /// v, the largest speed of a wave in x.
  [[nodiscard]] double fastest_speed() const;

 private:
  [[nodiscard]] double inverse_radius(int point) const;
  /// dx / dR
  [[nodiscard]] double stretch(double inverse_r) const;

  double mass_, a_, scale_;
  int last_;
  teukolsky::Kerr kerr_;
  double kappa_;
};

}  // namespace lockstep::hyperboloidal
