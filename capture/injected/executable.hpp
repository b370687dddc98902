#pragma once

#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/injected/operations.hpp>

namespace lockstep::record {

/// What one of the program's own executable graphs launches, through all its updates.
class Executable {
 public:
  struct Node {
    capture::FlatNode flat;  ///< with the handles of the graph that was instantiated
    std::optional<Operation> operation{};
    bool is_enabled = true;
  };

  Executable(CUgraph graph, Code& code, Memory& memory);

  void update(CUgraph graph);
  void update_child(CUgraphNode holder, CUgraph child);
  void set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& params);
  void set(CUgraphNode node, const CUDA_MEMCPY3D& params);
  void set(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS& params);
  void enable(CUgraphNode node, bool is_enabled) { node_of(node).is_enabled = is_enabled; }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  /// The same for graphs of the same kernels.
  [[nodiscard]] std::size_t kernel_hash() const { return kernel_hash_; }

  std::vector<Region> allocations;  ///< of its allocation nodes
  std::set<std::string> obstacles, suspects;
  bool has_host_node = false;
  bool reaches_host = false;  ///< a kernel's argument points into memory that the host can reach

 private:
  std::optional<Operation> read(const capture::FlatNode& flat);
  std::optional<Operation> read_copy(const CUDA_MEMCPY3D& copy);
  void replace(const std::vector<capture::FlatNode>& fresh, CUgraphNode holder);
  Node& node_of(CUgraphNode handle) { return nodes_[indices_.at(handle)]; }

  Code& code_;
  Memory& memory_;
  std::vector<Node> nodes_;
  std::unordered_map<CUgraphNode, std::size_t> indices_;
  std::size_t kernel_hash_ = 0;
};

}  // namespace lockstep::record
