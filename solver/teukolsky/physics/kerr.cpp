#include <algorithm>
#include <cmath>
#include <limits>

#include <lockstep/core/math.hpp>
#include <lockstep/solver/teukolsky/physics/kerr.hpp>

namespace lockstep::teukolsky {

Kerr::Kerr(double mass, double a)
    : mass_(mass),
      a_(a),
      gap_(2 * std::sqrt((mass - a) * (mass + a))),
      outer_(mass + gap_ / 2),
      inner_(a * a / outer_),
      log_2m_(portable::log(2 * mass)) {}

double Kerr::tortoise(double y) const {
  const double x = portable::exp(y);
  return outer_ + x +
         2 * mass_ * (outer_ * (y - log_2m_) - inner_ * (portable::log(x + gap_) - log_2m_)) / gap_;
}

Kerr::Radius Kerr::at(double r_star) const {
  // Newton's method in y. Close to |a| = M the curve is not convex, so a step that would leave the bracket
  // halves it instead. r* exceeds r - r+ once that exceeds 2M, which gives the upper bound.
  double low = -std::numeric_limits<double>::infinity();
  double high = portable::log(std::max(r_star, 0.0) + 4 * mass_);
  double y = high;
  for (int iteration = 0; iteration < 200; ++iteration) {
    const double excess = tortoise(y) - r_star;
    (excess >= 0 ? high : low) = y;
    const double x = portable::exp(y);
    const double r = outer_ + x;
    const double step = excess * (x + gap_) / (r * r + a_ * a_);
    const bool converged =
        std::abs(step) < 1e-9 * std::max(1.0, 1e-5 * std::abs(y));  // the error is its square
    y = converged || (y - step > low && y - step < high) ? y - step : (low + high) / 2;
    if (converged) break;
  }
  const double x = portable::exp(y);
  return {outer_ + x, x * (x + gap_)};
}

}  // namespace lockstep::teukolsky
