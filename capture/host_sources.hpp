#pragma once

#include <lockstep/capture/capturer.hpp>

namespace lockstep::capture {

/// Follows the page-locked memory that the copies of consecutive steps read.
class HostSources {
 public:
  /// `host_waits` if the user's loop waits for the GPU in every step.
  explicit HostSources(bool host_waits) : host_waits_(host_waits) {}

  /// Throws `HazardError` if the user's own loop may refill a source too early, and `NotSupported` if only a
  /// graph would read it too late.
  void check(const Capture& capture, std::int64_t step, const std::string& subject);

 private:
  struct Source {
    std::size_t hash;
    std::int64_t step;
  };

  bool host_waits_;
  std::map<std::pair<const std::byte*, std::size_t>, Source> sources_;
};

}  // namespace lockstep::capture
