// Reads the nodes of a CUDA graph into launches, and makes launches into nodes that can run.
#pragma once

#include <unordered_map>

#include <lockstep/capture/launch.hpp>
#include <lockstep/core/cuda/nodes.hpp>
#include <lockstep/ptx/kernel.hpp>

struct CUfunc_st;
struct CUDA_MEMCPY3D_st;
struct CUDA_MEMSET_NODE_PARAMS_st;

namespace lockstep::capture {

/// The kernels that have been seen, each with its handle. No module may be unloaded while it lives.
class KernelTable {
 public:
  /// With `small_structs`, a parameter of eight bytes may be a struct too, as a functor with one float is.
  explicit KernelTable(bool small_structs = false) : small_structs_(small_structs) {}

  /// With `starts_early`, the launch may overlap the kernel ahead of it on the stream.
  Launch read_kernel(cudaGraphNode_t node, bool starts_early);
  /// For a copy, a fill, or a launch of one of these kernels.
  [[nodiscard]] Op bind(Launch launch) const;
  /// Without `find_code`, the kernel's PTX is looked for in this process.
  const std::shared_ptr<const KernelInfo>& info_of(
      CUfunc_st* function, std::function<std::shared_ptr<const ptx::Kernel>()> find_code = nullptr);

 private:
  bool small_structs_;
  std::unordered_map<CUfunc_st*, std::shared_ptr<const KernelInfo>> infos_;
  std::vector<CUfunc_st*> functions_;  ///< by number
};

/// Throws `NotSupported` for a copy to or from pageable memory.
Launch read_copy(cudaGraphNode_t node);
Launch read_fill(cudaGraphNode_t node);
Launch launch_of(const CUDA_MEMCPY3D_st& copy);
Launch launch_of(const CUDA_MEMSET_NODE_PARAMS_st& fill);
std::shared_ptr<const LaunchNode> bind_transfer(Launch launch);

/// The nodes and edges of a graph as a segment. Child graphs are flattened, and empty nodes leave only their
/// edges. Throws `NotSupported`, with a remedy, for a node that cannot be launched again by itself.
Segment read_graph(std::string name, cuda::OwnedGraph graph, KernelTable& kernels);
/// Likewise, but as one transient operation, of which only the form is read.
Segment unread_graph(const std::string& name, cuda::OwnedGraph graph);

}  // namespace lockstep::capture
