// What each function of the driver means to a stream capture. One that is not listed cannot be captured.
#pragma once

#include <array>
#include <vector>

#include <lockstep/capture/cupti_parameters.hpp>

namespace lockstep::capture {

struct CallRule {
  enum class Kind {
    harmless,  ///< it neither queues work nor depends on any
    launches,
    transfers,  ///< a copy or a memset on a stream
    records_event,
    waits_for_event,
    destroys_event,
    asks_for_capture,
    reads_timers,
    unreadable,  ///< a capture takes it, but Lockstep cannot launch it again
    allocates,
    blocks,
    waits,
    other,
  };

  /// Those that the function has.
  struct Arguments {
    CUstream stream = nullptr;  ///< never null for a function with a stream
    CUevent event = nullptr, second_event = nullptr;
    bool is_plain = true;  ///< it has no flag
    CUstreamCaptureStatus* status = nullptr;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    std::span<const CUlaunchAttribute> attributes{};
    std::array<CUdeviceptr, 2> ends{};  ///< of a copy, from and to, where they may be on the host
  };

  [[nodiscard]] Arguments read(const void* parameters) const;

  Kind kind = Kind::other;
  Arguments (*reader)(const void* parameters) = nullptr;
  bool is_per_thread = false;
};

/// By CUPTI's id of the function.
const std::vector<CallRule>& call_rules();
/// Also for a function that is newer than this build.
const CallRule& rule_for(CUpti_CallbackId id);

}  // namespace lockstep::capture
