#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

#include <lockstep/capture/cupti_rules.hpp>

namespace lockstep::capture {

/// The launches that are known to succeed, since one like each has.
class ProvenLaunches {
 public:
  void add(const CallRule::Arguments& launch) {
    if (most_shared_bytes_.size() > most_kept) most_shared_bytes_.clear();
    unsigned& most = most_shared_bytes_[key_of(launch)];
    most = std::max(most, launch.kernel.sharedMemBytes);
  }

  [[nodiscard]] bool has(const CallRule::Arguments& launch) const {
    const CUDA_KERNEL_NODE_PARAMS& shape = launch.kernel;
    const auto known = most_shared_bytes_.find(key_of(launch));
    return known != most_shared_bytes_.end() && shape.sharedMemBytes <= known->second &&
           shape.gridDimX - 1 < INT32_MAX && shape.gridDimY - 1 < UINT16_MAX &&
           shape.gridDimZ - 1 < UINT16_MAX;
  }

 private:
  static constexpr std::size_t most_kept = 1 << 16;
  using Key = std::pair<CUfunction, std::array<unsigned, 7>>;

  /// Clusters and cooperative launches limit the grid.
  static Key key_of(const CallRule::Arguments& launch) {
    const CUDA_KERNEL_NODE_PARAMS& shape = launch.kernel;
    Key key{shape.func, {shape.blockDimX, shape.blockDimY, shape.blockDimZ}};
    for (const CUlaunchAttribute& attribute : launch.attributes) {
      const auto [id, value] = std::tie(attribute.id, attribute.value);
      if (id != CU_LAUNCH_ATTRIBUTE_COOPERATIVE && id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
      std::tie(key.second[3], key.second[4], key.second[5]) =
          std::tie(shape.gridDimX, shape.gridDimY, shape.gridDimZ);
      key.second[6] += id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE
                           ? 1
                           : value.clusterDim.x << 1U | value.clusterDim.y << 8U | value.clusterDim.z << 16U;
    }
    return key;
  }

  std::map<Key, unsigned> most_shared_bytes_;
};

}  // namespace lockstep::capture
