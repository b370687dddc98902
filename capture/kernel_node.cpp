
#include <lockstep/capture/driver_reads.hpp>
#include <lockstep/capture/nodes.hpp>
#include <lockstep/core/cuda/device.hpp>
#include <lockstep/core/support/symbols.hpp>
#include <lockstep/ptx/loaded_code.hpp>

namespace lockstep::capture {
namespace {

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
    for (const KernelParameter& one : data.kernel->parameters)
      pointers_.push_back(const_cast<char*>(&data.arguments[one.offset]));
    const auto shape = unpacked<Dimensions>(data.arguments);
    params_ = {function, shape[0], shape[1], shape[2],        shape[3],
               shape[4], shape[5], shape[6], pointers_.data()};
  }

  void launch(CUstream_st* stream) const override {
    allow_shared_memory();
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
    allow_shared_memory();
    CUgraphNode node = nullptr;
    LOCKSTEP_DRIVER_CALL(cuGraphAddKernelNode, &node, graph, after.data(), after.size(), &params_);
    for (const CUlaunchAttribute& attribute : std::span(attributes_).first(of_node_))
      LOCKSTEP_DRIVER_CALL(cuGraphKernelNodeSetAttribute, node, attribute.id, &attribute.value);
    return node;
  }

  void patch(CUgraphExec exec, CUgraphNode node) const override {
    allow_shared_memory();
    LOCKSTEP_DRIVER_CALL(cuGraphExecKernelNodeSetParams, exec, node, &params_);
  }

 private:
  /// A program may set the limit before each launch, and so leave it too low for this one. Ours outranks the
  /// runtime's from then on, so it is the GPU's own.
  void allow_shared_memory() const {
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      LOCKSTEP_DRIVER_CALL(cuFuncGetAttribute, &value, which, params_.func);
      return value;
    };
    if (params_.sharedMemBytes == 0 ||
        std::cmp_less_equal(params_.sharedMemBytes,
                            attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)))
      return;
    LOCKSTEP_DRIVER_CALL(
        cuFuncSetAttribute, params_.func, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        static_cast<int>(current_device().shared_bytes) - attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  }

  std::vector<CUlaunchAttribute> attributes_;
  /// The first so many; in a graph the overlap is an edge's.
  std::size_t of_node_ = attributes_.size();
  std::vector<void*> pointers_;
  CUDA_KERNEL_NODE_PARAMS params_{};
};

std::shared_ptr<const ptx::Launch> with_variables(std::shared_ptr<const ptx::Kernel> code,
                                                  CUfunction function) {
  ptx::Launch launch{std::move(code)};
  for (const ptx::Variable& variable : launch.kernel->program.variables) {
    CUmodule module = nullptr;
    CUdeviceptr address = 0;
    LOCKSTEP_DRIVER_CALL(cuFuncGetModule, &module, function);
    const bool is_found =
        cuda::driver().cuModuleGetGlobal(&address, nullptr, module, variable.name.c_str()) == CUDA_SUCCESS;
    launch.variables.push_back(is_found ? address : 0);
  }
  return std::make_shared<const ptx::Launch>(std::move(launch));
}

}  // namespace

const std::shared_ptr<const KernelInfo>& KernelTable::info_of(
    CUfunction function, std::function<std::shared_ptr<const ptx::Kernel>()> find_code) {
  std::shared_ptr<const KernelInfo>& known = infos_[function];
  if (known) return known;
  KernelInfo info{functions_.size(), kernel_name(symbol_of(function)), parameters_of(function)};
  for (const KernelParameter& one : info.parameters) {
    // An empty functor has one byte, which is padding too.
    const bool is_scalar = one.bytes == 2 || one.bytes == 4 || (one.bytes == 8 && !small_structs_);
    info.in_struct.resize(one.offset);
    info.in_struct.resize(one.offset + one.bytes, is_scalar ? 0 : 1);
  }
  if (!find_code)
    find_code = [symbol = std::string(symbol_of(function))] {
      return ptx::kernel_in_process(symbol, ptx::current_capability());
    };
  info.find_code = std::async(std::launch::deferred, [function, find = std::move(find_code)] {
    return with_variables(find(), function);
  });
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
  for (const CUlaunchAttribute& attribute : attributes) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) launch.cluster = {x, y, z};
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.is_cooperative = true;
  }
  launch.arguments.reserve(info->in_struct.size() + sizeof(Dimensions));
  pack_arguments(info->parameters, read.kernelParams, read.extra, launch.arguments);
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
