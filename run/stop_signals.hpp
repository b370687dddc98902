#pragma once

#include <array>
#include <csignal>

namespace lockstep {

/// While one exists, SIGINT and SIGTERM only request a stop. A second signal of the same kind acts as usual.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  /// The number of the signal that arrived during the lifetime of the newest instance, or 0.
  static int received();

 private:
  std::array<struct sigaction, 2> before_{};
};

}  // namespace lockstep
