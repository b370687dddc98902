#include <boost/container_hash/hash.hpp>

#include <lockstep/capture/injected/executable.hpp>

namespace lockstep::record {

Executable::Executable(CUgraph graph, Code& code, Memory& memory) : code_(code), memory_(memory) {
  for (const capture::FlatNode& flat : capture::flatten(graph)) {
    indices_[flat.node] = nodes_.size();
    const std::optional<Operation>& operation = nodes_.emplace_back(Node{flat, read(flat)}).operation;
    boost::hash_combine(kernel_hash_,
                        flat.type == CU_GRAPH_NODE_TYPE_KERNEL ? operation.value().launch.kernel : SIZE_MAX);
  }
}

std::optional<Operation> Executable::read_copy(const CUDA_MEMCPY3D& copy) {
  std::optional<Operation> operation = operation_of(copy, memory_);
  if (!operation) obstacles.insert(uses_arrays);
  return operation;
}

std::optional<Operation> Executable::read(const capture::FlatNode& flat) {
  switch (flat.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      CUDA_KERNEL_NODE_PARAMS params{};
      LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeGetParams, flat.node, &params);
      Operation operation{Operation::Kind::kernel};
      read_launch(params, capture::attributes_of(flat.node), code_, operation.launch);
      reaches_host = memory_.note_arguments(operation.launch.arguments) || reaches_host;
      return operation;
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
      CUDA_MEMCPY3D copy{};
      LOCKSTEP_DRIVER_CALL(cuGraphMemcpyNodeGetParams, flat.node, &copy);
      return read_copy(copy);
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      CUDA_MEMSET_NODE_PARAMS fill{};
      LOCKSTEP_DRIVER_CALL(cuGraphMemsetNodeGetParams, flat.node, &fill);
      return operation_of(fill, memory_);
    }
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      CUDA_MEM_ALLOC_NODE_PARAMS params{};
      LOCKSTEP_RECORDER_CALL(cuGraphMemAllocNodeGetParams, flat.node, &params);
      allocations.push_back({.address = params.dptr, .bytes = params.bytesize});
      return std::nullopt;
    }
    case CU_GRAPH_NODE_TYPE_HOST:
      has_host_node = true;
      suspects.insert("its graph has a host node, which a replay does not run");
      return std::nullopt;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return std::nullopt;
    default:
      obstacles.insert("its graph has a node that is no kernel, copy or memset, such as a conditional one");
      return std::nullopt;
  }
}

// CUDA has accepted the update, so the nodes correspond.
void Executable::replace(const std::vector<capture::FlatNode>& fresh, CUgraphNode holder) {
  auto next = fresh.begin();
  for (Node& node : nodes_) {
    if ((holder == nullptr || node.flat.holder == holder) && next != fresh.end())
      node.operation = read(*next++);
  }
}

void Executable::update(CUgraph graph) {
  allocations.clear();
  replace(capture::flatten(graph), nullptr);
}

void Executable::update_child(CUgraphNode holder, CUgraph child) { replace(capture::flatten(child), holder); }

void Executable::set(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& params) {
  KernelLaunch& launch = node_of(node).operation.value().launch;
  const auto attributes = std::tuple(launch.cluster, launch.is_cooperative, launch.priority);
  read_launch(params, {}, code_, launch);
  std::tie(launch.cluster, launch.is_cooperative, launch.priority) = attributes;
  reaches_host = memory_.note_arguments(launch.arguments) || reaches_host;
}

void Executable::set(CUgraphNode node, const CUDA_MEMCPY3D& params) {
  node_of(node).operation = read_copy(params);
}

void Executable::set(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS& params) {
  node_of(node).operation = operation_of(params, memory_);
}

}  // namespace lockstep::record
