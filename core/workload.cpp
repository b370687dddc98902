#include <lockstep/core/workload.hpp>

namespace lockstep {

std::optional<std::string> refuse_fused_grains(const Target& target) {
  if (target.grain == Grain::fine) return std::nullopt;
  return "the workload has no fused kernels";
}

}  // namespace lockstep
