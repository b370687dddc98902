// Cuts a plan into stages. It knows nothing of any workload, nor of the processor.
#pragma once

#include <lockstep/fusion/parts.hpp>

namespace lockstep::fusion {

struct Stage {
  enum class Kind {
    fused,
    side_by_side,  ///< independent point kernels in one launch, with their arrays in memory
    plain,
  };

  Kind kind = Kind::plain;
  std::vector<Operation> operations{};
  std::vector<Part> parts{};  ///< unless it is plain
  std::string boundary{};     ///< why it does not take in the next stage
  /// It is the whole plan, so one launch can make several passes.
  bool repeats = false;

  /// Its operations, as they are.
  [[nodiscard]] Segment unfused() const;
  [[nodiscard]] bool needs_shadows() const;
};

/// Each stage waits for the one before.
using Schedule = std::vector<Stage>;

/// `step` is a plan as one segment, and `operations` its analysis. Point kernels that cannot be fused are put
/// side by side only `with_groups`.
Schedule schedule(const Segment& step, std::vector<Operation> operations, bool with_groups);

}  // namespace lockstep::fusion
