// Ringdown, tails and convergence. Each throws `CheckError`, with the reason, rather than fit noise.
#pragma once

#include <array>

#include <lockstep/core/strategy.hpp>
#include <lockstep/solver/teukolsky/analysis/waveform.hpp>

namespace lockstep::teukolsky {

/// u = the sum of amplitude exp(-i omega (t - from)).
struct Ringdown {
  struct Term {
    std::complex<double> omega;
    std::complex<double> amplitude;
    double error = 0;  ///< the furthest that omega moves with the window
  };

  [[nodiscard]] std::complex<double> at(double time) const;

  double from = 0;
  std::vector<Term> modes{};  ///< those that decay and are stable, the strongest first
  double residual = 0;        ///< of all terms, as a share of the signal
};

/// A matrix pencil of at most `terms` terms. Their frequencies are free, so mirror modes are among them.
Ringdown fit_ringdown(const Waveform& waveform, const Window& window, int terms = 12);

struct Tail {
  double power_index = 0;  ///< the slope of ln|u| against ln t, over the window
  double error = 0;        ///< half the change in the slope from its first half to its second
  std::vector<std::array<double, 2>> local{};  ///< t and the index there, through the window
};

Tail fit_tail(const Waveform& waveform, const Window& window);

struct Convergence {
  std::array<int, 3> points{};
  double r_star = 0;  ///< a point of all three grids
  /// The largest difference in u between one resolution and the next, as a share of the peak.
  std::array<double, 2> differences{};
  double order = 0;
  double error = 0;  ///< of the finest, by Richardson's extrapolation; likewise a share
  std::array<std::vector<std::array<double, 2>>, 2> curves{};  ///< t and those differences
};

/// Runs the case as it is, then with h and dt halved and quartered. With no `mode`, it takes all.
Convergence measure_convergence(const Case& spec, const StrategyKind& kind, std::size_t probe,
                                std::optional<Mode> mode);

}  // namespace lockstep::teukolsky
