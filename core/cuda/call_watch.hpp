#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace lockstep {

/// Sees, through CUPTI, the CUDA calls of a user's code that a capture cannot take. Trying the capture would
/// not name the call, and many programs exit at their first CUDA error.
///
/// It sees nothing if CUPTI is missing or a profiler holds it. Launches are slower while one lives, and no
/// work may be in flight when it is destroyed.
class CallWatch {
 public:
  CallWatch();
  ~CallWatch();
  CallWatch(const CallWatch&) = delete;
  CallWatch& operator=(const CallWatch&) = delete;

  /// Runs `work`, and watches this thread meanwhile.
  void during(const std::function<void()>& work);
  /// The first call of each kind, with its remedy: "it calls cudaMalloc, which ...".
  [[nodiscard]] std::vector<std::string> complaints() const;

  struct Parts;

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace lockstep
