#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// The calls that have led to some point.
class CallStack {
 public:
  static CallStack here();

  /// The outermost function of a CUDA library, such as cublasSdot_v2; empty if there is none.
  [[nodiscard]] std::string library_call() const;
  /// Where the program's own code has called into CUDA: "at solver.cu:41", or without debug information "in
  /// residual". It is empty for a stripped program, or if addr2line is not installed. It starts a process.
  [[nodiscard]] std::string call_site() const;

 private:
  std::vector<void*> frames_;  ///< the innermost first
};

}  // namespace lockstep
