#include <cmath>

#include <fmt/format.h>

#include <lockstep/core/error.hpp>
#include <lockstep/solver/teukolsky/analysis/fits.hpp>

namespace lockstep::teukolsky {
namespace {

constexpr double largest_scatter = 0.02;  // of ln|u| about its local line

struct Line {
  double slope, scatter;
};

/// Least squares for ln|u| against ln t, or else t, over the samples from `first` to before `end`.
Line fit_line(const Waveform& waveform, std::size_t first, std::size_t end, bool logarithmic = true) {
  const auto x_at = [&](std::size_t k) { return logarithmic ? std::log(waveform.t[k]) : waveform.t[k]; };
  const auto count = static_cast<double>(end - first);
  double mean_x = 0;
  double mean_y = 0;
  for (std::size_t k = first; k < end; ++k) {
    mean_x += x_at(k) / count;
    mean_y += std::log(std::abs(waveform.u[k])) / count;
  }
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (std::size_t k = first; k < end; ++k) {
    const double x = x_at(k) - mean_x;
    const double y = std::log(std::abs(waveform.u[k])) - mean_y;
    xx += x * x;
    xy += x * y;
    yy += y * y;
  }
  return {xy / xx, std::sqrt(std::abs(yy - xy * xy / xx) / count)};
}

}  // namespace

Tail fit_tail(const Waveform& waveform, const Window& window) {
  if (window.from <= 0)
    throw InputError(fmt::format("--from {} must be above 0, since the fit is against ln t", window.from));
  waveform.require_signal(window);
  const auto [first, end] = waveform.samples_in(window);
  const auto part = [&, first = first, end = end](std::size_t index, std::size_t parts) {
    return std::pair{first + (end - first) * index / parts, first + (end - first) * (index + 1) / parts};
  };
  const auto line_of = [&](std::size_t index, std::size_t parts) {
    return fit_line(waveform, part(index, parts).first, part(index, parts).second);
  };

  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    if (line_of(quarter, 4).scatter < largest_scatter) continue;
    throw CheckError(fmt::format(
        "|u| is no power of t near t = {:g}: it still rings or changes sign there, or it is noise",
        waveform.t[part(quarter, 4).first]));
  }
  Tail tail{line_of(0, 1).slope, std::abs(line_of(1, 2).slope - line_of(0, 2).slope) / 2};
  // A single complex mode has a smooth |u| too.
  if (2 * fit_line(waveform, first, end, false).scatter < line_of(0, 1).scatter)
    throw CheckError(
        "|u| is closer to an exponential than to a power of t there: the ringdown has not ended");
  const std::size_t parts = std::min<std::size_t>((end - first) / 6, 60);
  for (std::size_t index = 0; index < parts; ++index) {
    const auto [from, to] = part(index, parts);
    tail.local.push_back({std::sqrt(waveform.t[from] * waveform.t[to - 1]), line_of(index, parts).slope});
  }
  return tail;
}

}  // namespace lockstep::teukolsky
