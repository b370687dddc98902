#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep {

/// The calls that have led to some point.
class CallStack {
 public:
  /// In a form that another process can look up.
  struct Frame {
    std::string symbol{}, file{};
    std::uintptr_t offset = 0;  ///< of the call
  };

  static CallStack here();
  auto operator<=>(const CallStack&) const = default;  // NOLINT(modernize-use-nullptr): it has no 0

  /// The innermost first.
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  std::vector<void*> addresses_;
};

}  // namespace lockstep
