#pragma once

namespace lockstep::teukolsky {

/// The radial geometry of a Kerr black hole with |a| < M.
class Kerr {
 public:
  struct Radius {
    double r;
    double delta;  ///< (r - r+)(r - r-), accurate also where r - r+ is far below the rounding of r
  };

  Kerr(double mass, double a);

  /// Inverts the tortoise coordinate.
  [[nodiscard]] Radius at(double r_star) const;

 private:
  /// r* at y = ln(r - r+).
  [[nodiscard]] double tortoise(double y) const;

  double mass_;
  double a_;
  double gap_;  ///< r+ - r-
  double outer_;
  double inner_;
  double log_2m_;
};

}  // namespace lockstep::teukolsky
