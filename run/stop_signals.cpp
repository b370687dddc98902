#include <atomic>

#include <lockstep/run/stop_signals.hpp>

namespace lockstep {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM};

std::atomic<int> last_signal{0};

}  // namespace

StopSignals::StopSignals() {
  last_signal = 0;
  struct sigaction action {};
  action.sa_handler = [](int signal) { last_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (std::size_t i = 0; i < stop_signals.size(); ++i) sigaction(stop_signals[i], &action, &before_[i]);
}

StopSignals::~StopSignals() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i) sigaction(stop_signals[i], &before_[i], nullptr);
}

int StopSignals::received() { return last_signal; }

}  // namespace lockstep
