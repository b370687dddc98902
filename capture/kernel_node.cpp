#include <cstring>

#include <lockstep/capture/nodes.hpp>
#include <lockstep/core/cuda/driver.hpp>
#include <lockstep/core/support/symbols.hpp>

namespace lockstep::capture {
namespace {

/// Those that are not at their defaults.
std::vector<CUlaunchAttribute> attributes_of(cudaGraphNode_t node) {
  std::vector<CUlaunchAttribute> attributes;
  const auto keep = [&](CUlaunchAttributeID id, auto is_set) {
    CUlaunchAttribute attribute;
    std::memset(&attribute, 0, sizeof attribute);  // its bytes are compared
    attribute.id = id;
    LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeGetAttribute, node, id, &attribute.value);
    if (is_set(attribute.value)) attributes.push_back(attribute);
  };
  keep(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, [](const auto& value) { return value.clusterDim.x != 0; });
  if (!attributes.empty())
    keep(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, [](const auto&) { return true; });
  keep(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [](const auto& value) { return value.cooperative != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_PRIORITY, [](const auto& value) { return value.priority != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, [](const auto& value) { return value.memSyncDomain != 0; });
  keep(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
       [](const auto& value) { return value.accessPolicyWindow.num_bytes != 0; });
  return attributes;
}

/// The arguments of a node that holds them as one buffer.
const char* packed_arguments(void** extra) {
  for (; extra != nullptr && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) return static_cast<const char*>(extra[1]);
  }
  throw std::logic_error("a kernel node has parameters, but no arguments");
}

class KernelNode final : public LaunchNode {
 public:
  KernelNode(Launch launch, CUfunction function)
      : LaunchNode(std::move(launch), function), attributes_(data.form.size() / sizeof(CUlaunchAttribute)) {
    data.form.copy(reinterpret_cast<char*>(attributes_.data()), data.form.size());
    if (starts_early) {
      CUlaunchAttribute& overlap = attributes_.emplace_back();
      overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      overlap.value.programmaticStreamSerializationAllowed = 1;
    }
    // CUDA only copies the arguments.
    pointers_.reserve(data.kernel->parameters.size());
    for (const KernelInfo::Parameter& one : data.kernel->parameters)
      pointers_.push_back(const_cast<char*>(&data.arguments[one.offset]));
    const auto shape = unpacked<Dimensions>(data.arguments);
    params_ = {function, shape[0], shape[1], shape[2],        shape[3],
               shape[4], shape[5], shape[6], pointers_.data()};
  }

  void launch(CUstream_st* stream) const override {
    const CUlaunchConfig config{params_.gridDimX,
                                params_.gridDimY,
                                params_.gridDimZ,
                                params_.blockDimX,
                                params_.blockDimY,
                                params_.blockDimZ,
                                params_.sharedMemBytes,
                                stream,
                                const_cast<CUlaunchAttribute*>(attributes_.data()),
                                static_cast<unsigned>(attributes_.size())};
    LOCKSTEP_DRIVER_CALL(cuLaunchKernelEx, &config, params_.func, params_.kernelParams, nullptr);
  }

  CUgraphNode add_to(CUgraph graph, std::span<const CUgraphNode> after) const override {
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddKernelNode, &node, graph, after.data(), after.size(), &params_);
    for (const CUlaunchAttribute& attribute : std::span(attributes_).first(of_node_))
      LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeSetAttribute, node, attribute.id, &attribute.value);
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    LOCKSTEP_DRIVER_CALL(cuGraphExecKernelNodeSetParams, exec, node, &params_);
  }

 private:
  std::vector<CUlaunchAttribute> attributes_;
  /// The first so many; in a graph the overlap is an edge's, and is given up.
  std::size_t of_node_ = attributes_.size();
  std::vector<void*> pointers_;
  CUDA_KERNEL_NODE_PARAMS params_{};
};

}  // namespace

const std::shared_ptr<const KernelInfo>& KernelTable::info_of(CUfunction function) {
  std::shared_ptr<const KernelInfo>& known = infos_[function];
  if (known) return known;
  KernelInfo info{functions_.size()};
#if LOCKSTEP_READS_CAPTURES
  const char* symbol = nullptr;
  LOCKSTEP_DRIVER_CALL(cuFuncGetName, &symbol, function);
  info.name = kernel_name(symbol);
  for (KernelInfo::Parameter one{};; info.parameters.push_back(one)) {
    const CUresult status =
        cuda::driver().cuFuncGetParamInfo(function, info.parameters.size(), &one.offset, &one.bytes);
    if (status == CUDA_ERROR_INVALID_VALUE) break;  // past the last
    cuda::check_driver(status, "cuFuncGetParamInfo");
    // An empty functor has one byte, which is padding too.
    const bool is_scalar = one.bytes == 2 || one.bytes == 4 || (one.bytes == 8 && !small_structs_);
    info.in_struct.resize(one.offset);
    info.in_struct.resize(one.offset + one.bytes, is_scalar ? 0 : 1);
  }
#endif
  functions_.push_back(function);
  return known = std::make_shared<const KernelInfo>(std::move(info));
}

Launch KernelTable::read_kernel(cudaGraphNode_t node, bool starts_early) {
  CUDA_KERNEL_NODE_PARAMS read{};
  LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeGetParams, node, &read);
  if (read.func == nullptr) LOCKSTEP_DRIVER_CALL(cuKernelGetFunction, &read.func, read.kern);
  const std::shared_ptr<const KernelInfo>& info = info_of(read.func);
  Launch launch{.name = info->name, .kernel = info, .starts_early = starts_early};
  const std::vector<CUlaunchAttribute> attributes = attributes_of(node);
  launch.form.assign(reinterpret_cast<const char*>(attributes.data()), std::span(attributes).size_bytes());
  launch.arguments.reserve(info->in_struct.size() + sizeof(Dimensions));
  for (std::size_t i = 0; i < info->parameters.size(); ++i) {
    const auto [offset, bytes] = info->parameters[i];
    launch.arguments.resize(offset);
    launch.arguments.append(read.kernelParams != nullptr ? static_cast<const char*>(read.kernelParams[i])
                                                         : packed_arguments(read.extra) + offset,
                            bytes);
  }
  launch.arguments += packed(Dimensions{read.gridDimX, read.gridDimY, read.gridDimZ, read.blockDimX,
                                        read.blockDimY, read.blockDimZ, read.sharedMemBytes});
  return launch;
}

Op KernelTable::bind(Launch launch) const {
  std::string name = launch.name;
  if (!launch.kernel) return {std::move(name), Captured{bind_transfer(std::move(launch))}};
  CUfunction function = functions_.at(launch.kernel->number);
  return {std::move(name), Captured{std::make_shared<KernelNode>(std::move(launch), function)}};
}

}  // namespace lockstep::capture
