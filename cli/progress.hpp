#pragma once

#include <optional>
#include <ostream>

#include <lockstep/core/support/stopwatch.hpp>

namespace lockstep::cli {

/// A bar on a terminal; elsewhere a plain line now and then.
class Progress {
 public:
  Progress(std::ostream& err, bool terminal, double seconds_between_lines = 10)
      : err_(err), terminal_(terminal), interval_(terminal ? 0.1 : seconds_between_lines) {}
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// The first call marks where this run starts, which is not at 0 if it was resumed.
  void show(double share, std::int64_t steps);

 private:
  std::ostream& err_;
  bool terminal_;
  double interval_;
  std::optional<std::pair<double, std::int64_t>> start_;
  Stopwatch since_start_, since_shown_;
  bool drawn_ = false;
};

bool is_terminal(const std::ostream& stream);

}  // namespace lockstep::cli
