// The limits of some GPUs, and the cases that the fused strategies take under them.
#pragma once

#include <array>
#include <string_view>

#include <lockstep/solver/teukolsky/stepping/evolution.hpp>

namespace lockstep::test {

struct GpuLimits {
  std::string_view name;
  int multiprocessors;
  std::size_t shared_kibibytes;  ///< for a block
  int cluster_blocks;
  // The largest l_max with the cubic term and every mode. Without that term, all GPUs take the same cases.
  int fused;
  int fused_step;
  int fused_step_damped;

  [[nodiscard]] Processor processor() const {
    return {
        .units = multiprocessors, .shared_bytes = shared_kibibytes * 1024, .cluster_blocks = cluster_blocks};
  }
};

inline constexpr std::array gpu_limits{
    GpuLimits{"T4", 40, 64, 1, 17, 5, 3},
    GpuLimits{"L4", 58, 99, 1, 22, 6, 4},
    GpuLimits{"A100", 108, 163, 1, 28, 8, 5},
    GpuLimits{"H100-no-clusters", 132, 227, 1, 32, 8, 5},  // under CUDA 12.0, or from code for sm_80
    GpuLimits{"H100", 132, 227, 8, 32, 8, 8},
};

/// `processor`, cut down to the GPU that LOCKSTEP_TEST_LIMITS names, if it is set. Throws `InputError` for a
/// name that is not in `gpu_limits`.
Processor under_test_limits(Processor processor);

/// Whether `target` must refuse `problem` for want of shared memory. `gpu_limits` decides. Where it is
/// silent, for a GPU between two of its rows or for some of the modes of a case that is too large, the run
/// must do what `Evolution::refusal` announces.
bool exceeds_limits(const teukolsky::Problem& problem, const Target& target);

}  // namespace lockstep::test
