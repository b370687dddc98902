#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <unordered_map>

#include <lockstep/capture/driver_reads.hpp>

namespace lockstep::capture {
namespace {

struct Dependencies {
  std::vector<CUgraphNode> nodes;
  bool is_programmatic = false;  ///< the first of them
};

Dependencies dependencies_of([[maybe_unused]] CUgraphNode node) {
  Dependencies found;
#if LOCKSTEP_READS_CAPTURES
  // The query fails unless the data of the edges is asked for too.
  std::size_t count = 0;
  LOCKSTEP_DRIVER_CALL(cuGraphNodeGetDependencies_v2, node, nullptr, nullptr, &count);
  if (count == 0) return found;
  found.nodes.resize(count);
  std::vector<CUgraphEdgeData> data(count);
  LOCKSTEP_DRIVER_CALL(cuGraphNodeGetDependencies_v2, node, found.nodes.data(), data.data(), &count);
  found.is_programmatic = data[0].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
                          data[0].from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
#endif
  return found;
}

class Flattener {
 public:
  using Ends = std::vector<int>;  ///< the nodes that are complete when some other is

  /// The graph's first nodes wait for `before`.
  Ends add_graph(CUgraph graph, const Ends& before, CUgraphNode holder) {
    std::size_t count = 0;
    LOCKSTEP_DRIVER_CALL(cuGraphGetNodes, graph, nullptr, &count);
    std::vector<CUgraphNode> own(count);
    if (count > 0) LOCKSTEP_DRIVER_CALL(cuGraphGetNodes, graph, own.data(), &count);
    Ends all = before;
    for (CUgraphNode node : own) {
      const Ends ends = add(node, before, holder);
      all.insert(all.end(), ends.begin(), ends.end());
    }
    return all;
  }

  std::vector<FlatNode> nodes;

 private:
  Ends add(CUgraphNode node, const Ends& before, CUgraphNode holder) {
    if (const auto known = ends_.find(node); known != ends_.end()) return known->second;
    const Dependencies dependencies = dependencies_of(node);
    Ends after = dependencies.nodes.empty() ? before : Ends();
    for (CUgraphNode earlier : dependencies.nodes) {
      const Ends ends = add(earlier, before, holder);
      after.insert(after.end(), ends.begin(), ends.end());
    }
    std::sort(after.begin(), after.end());
    after.erase(std::unique(after.begin(), after.end()), after.end());

    CUgraphNodeType type{};
    LOCKSTEP_DRIVER_CALL(cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_EMPTY) return ends_[node] = after;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      LOCKSTEP_DRIVER_CALL(cuGraphChildGraphNodeGetGraph, node, &child);
      return ends_[node] = add_graph(child, after, holder != nullptr ? holder : node);
    }
    const int index = static_cast<int>(nodes.size());
    // On a stream, a kernel can overlap only the one just ahead. Any other edge is safe as a full one.
    const bool starts_early = dependencies.is_programmatic && after == Ends{index - 1};
    nodes.push_back({node, type, std::move(after), starts_early, holder});
    return ends_[node] = Ends{index};
  }

  std::unordered_map<CUgraphNode, Ends> ends_;
};

/// The arguments of a launch that holds them as one buffer.
const char* buffer_in(void** extra) {
  for (; extra != nullptr && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) return static_cast<const char*>(extra[1]);
  }
  throw std::logic_error("a kernel has parameters, but no arguments");
}

}  // namespace

std::vector<FlatNode> flatten(CUgraph graph) {
  Flattener flat;
  flat.add_graph(graph, {}, nullptr);
  return std::move(flat.nodes);
}

std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  const auto keep = [&](CUlaunchAttributeID id, auto is_set) {
    CUlaunchAttribute attribute;
    std::memset(&attribute, 0, sizeof attribute);  // its bytes are compared
    attribute.id = id;
    // A driver that refuses the question is too old to know the attribute.
    if (cuda::driver().cuGraphKernelNodeGetAttribute(node, id, &attribute.value) == CUDA_SUCCESS &&
        is_set(attribute.value))
      attributes.push_back(attribute);
  };
  keep(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [](const auto& value) { return value.clusterDim.x != 0; });
  if (!attributes.empty())
    keep(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, [](const auto&) { return true; });
  keep(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [](const auto& value) { return value.cooperative != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_PRIORITY, [](const auto& value) { return value.priority != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, [](const auto& value) { return value.memSyncDomain != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
       [](const auto& value) { return value.accessPolicyWindow.num_bytes != 0; });
#if CUDA_VERSION >= 12050
  keep(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
       [](const auto& value) { return value.sharedMemCarveout <= 100; });
#endif
#if CUDA_VERSION >= 12080
  keep(CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
       [](const auto& value) { return value.preferredClusterDim.x != 0; });
#endif
  keep(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
       [](const auto& value) { return value.memSyncDomainMap.default_ != 0; });
  return attributes;
}

const char* symbol_of([[maybe_unused]] CUfunction function) {
  const char* symbol = "";
#if LOCKSTEP_READS_CAPTURES
  LOCKSTEP_DRIVER_CALL(cuFuncGetName, &symbol, function);
#endif
  return symbol;
}

std::vector<KernelParameter> parameters_of([[maybe_unused]] CUfunction function) {
  std::vector<KernelParameter> parameters;
#if LOCKSTEP_READS_CAPTURES
  for (KernelParameter one;; parameters.push_back(one)) {
    const CUresult status =
        cuda::driver().cuFuncGetParamInfo(function, parameters.size(), &one.offset, &one.bytes);
    if (status == CUDA_ERROR_INVALID_VALUE) break;  // past the last
    cuda::check_driver(status, "cuFuncGetParamInfo");
  }
#endif
  return parameters;
}

void pack_arguments(const std::vector<KernelParameter>& parameters, void** pointers, void** extra,
                    std::string& bytes) {
  bytes.clear();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    bytes.resize(parameters[i].offset);
    bytes.append(
        pointers != nullptr ? static_cast<const char*>(pointers[i]) : buffer_in(extra) + parameters[i].offset,
        parameters[i].bytes);
  }
}

}  // namespace lockstep::capture
