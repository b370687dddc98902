#pragma once

#include <array>
#include <csignal>

namespace lockstep {

/// While one lives, SIGINT and SIGTERM only ask to stop. A second of the same kind acts as usual.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  /// The number of the signal that came while the newest one lived, or 0.
  static int received();

 private:
  std::array<struct sigaction, 2> before_{};
};

}  // namespace lockstep
