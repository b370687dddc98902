// Each kind of memory and of launch that a replay must bring back, or name.
#include <cooperative_groups.h>

#include "plain.cuh"

__constant__ float weights[2];
__device__ float total;
__device__ float* total_pointer;

namespace {

__global__ void use_variables(float* values) {
  values[0] = 1 + weights[0] * weights[1];
  *total_pointer += values[5];
}

__global__ void use_texture(cudaTextureObject_t texture, float* values) {
  values[0] = tex1Dfetch<float>(texture, 11);
}
__global__ void use_array(cudaTextureObject_t texture, float* values) {
  values[0] += tex1D<float>(texture, 11);
}
__global__ void read_and_write(float* shared, float* values) {
  values[0] = 1 + (shared[1] = shared[0] * values[9] / 2);
}

struct Mirrored {
  float* on_host;
  float* on_device;
};
__global__ void use_device_copy(Mirrored values) { values.on_device[0] += 1; }

__global__ void say(const float* values) {
  if (values[0] < 0) printf("negative: %g\n", values[0]);
}

__global__ void with_grid_sync(float* values) {
  extern __shared__ float tile[];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[60 * threadIdx.x] = values[points - 1 - i];
  cooperative_groups::this_grid().sync();
  values[i] = tile[60 * threadIdx.x];
}

__global__ void add_cluster_rank(float* values) {
#if __CUDA_ARCH__ >= 900
  values[blockIdx.x] += static_cast<float>(cooperative_groups::this_cluster().block_rank()) / 4;
#endif
}

__global__ void read_the_clock(float* values) { values[0] = static_cast<float>(clock64() % 1'000'003); }

/// Calls `more` after each step.
void loop(const std::function<void(Pair&, long)>& more) {
  Pair pair;
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    more(pair, step);
  }
}

void variables() {
  void* address = nullptr;
  check(cudaGetSymbolAddress(&address, total));
  check(cudaMemcpyToSymbol(total_pointer, &address, sizeof address));
  loop([](Pair& pair, long step) {
    const float values[]{static_cast<float>(step) / 8192, 0.5F};
    check(cudaMemcpyToSymbol(weights, values, sizeof values));
    use_variables<<<1, 1>>>(pair.from);
  });
}

cudaTextureObject_t texture_of(const cudaResourceDesc& resource) {
  const cudaTextureDesc reading{};
  cudaTextureObject_t texture = 0;
  check(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
  return texture;
}

void texture() {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {to_device(ramp()), cudaCreateChannelDesc<float>(), points * sizeof(float)};
  texture_of(resource);
  loop([own = texture_of(resource)](Pair& pair, long) { use_texture<<<1, 1>>>(own, pair.from); });
}

void array() {
  cudaResourceDesc resource{cudaResourceTypeArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  check(cudaMallocArray(&resource.res.array.array, &format, 64));
  loop([own = texture_of(resource)](Pair& pair, long) { use_array<<<1, 1>>>(own, pair.from); });
}

/// Each step frees the array that it has read.
void reallocates() {
  const bool is_async = option("async") != 0;
  loop([&](Pair& pair, long) {
    check(is_async ? cudaFreeAsync(pair.to, nullptr) : cudaFree(pair.to));
    check(is_async ? cudaMallocAsync(&pair.to, 2 * points * sizeof(float), nullptr)
                   : cudaMalloc(&pair.to, 2 * points * sizeof(float)));
  });
}

/// The host writes to memory that a kernel reads, between waits or in the midst of them.
void shared_memory() {
  float* shared = nullptr;
  check(option("managed") != 0 ? cudaMallocManaged(&shared, 8)
                               : cudaHostAlloc(&shared, 8, cudaHostAllocMapped));
  loop([&, waits = option("waits", 1) != 0](Pair& pair, long step) {
    shared[0] = static_cast<float>(step) / 8192;
    read_and_write<<<1, 1>>>(shared, pair.from);
    if (waits) check(cudaDeviceSynchronize());
  });
}

void cooperative() {
  constexpr int shared_bytes = 60 * threads * sizeof(float);
  check(cudaFuncSetAttribute(with_grid_sync, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  loop([](Pair& pair, long) {
    void* arguments[] = {&pair.from};
    check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(with_grid_sync), blocks, threads, arguments,
                                      shared_bytes));
  });
}

/// Plain launches on a GPU that has no clusters.
void clusters() {
  int has_clusters = 0;
  check(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0));
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{blocks, 1, 0, nullptr, &cluster, has_clusters != 0 ? 1U : 0U};
  loop([&](Pair& pair, long) { check(cudaLaunchKernelEx(&config, add_cluster_rank, pair.from)); });
}

void conditional() {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams choice = {cudaGraphNodeTypeConditional};
  check(cudaGraphConditionalHandleCreate(&choice.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  choice.conditional.type = cudaGraphCondTypeIf;
  choice.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &choice));
#else
  check(cudaGraphAddNode(&node, graph, nullptr, 0, &choice));
#endif
  const cudaMemsetParams fill{device_zeros<int>(1), 0, 7, 4, 1, 1};
  check(cudaGraphAddMemsetNode(&node, choice.conditional.phGraph_out[0], nullptr, 0, &fill));
  cudaGraphExec_t exec = nullptr;
  check(cudaGraphInstantiate(&exec, graph));
  loop([&](Pair&, long) { check(cudaGraphLaunch(exec, nullptr)); });
}

/// The host keeps writing memory that a kernel is given, and never uses.
void unused_pointer() {
  float* mirror = nullptr;
  check(cudaMallocHost(&mirror, sizeof(float)));
  loop([&](Pair& pair, long step) {
    use_device_copy<<<1, 1>>>({mirror, pair.from});
    *mirror = static_cast<float>(step);
  });
}

/// The host writes that memory too, but what a kernel leaves there differs in each run.
void clock_to_host() {
  float* shared = nullptr;
  check(cudaMallocHost(&shared, 2 * sizeof(float)));
  loop([&](Pair& /*pair*/, long step) {
    shared[1] = static_cast<float>(step);
    read_the_clock<<<1, 1>>>(shared);
    check(cudaDeviceSynchronize());
  });
}

void no_change() {
  const Pair pair;
  for (long step = 0; step < steps(); ++step) stir<<<blocks, threads>>>(pair.from, pair.to, 0);
}

const bool are_added =
    add_programs({{"variables", variables},
                  {"texture", texture},
                  {"array", array},
                  {"reallocates", reallocates},
                  {"shared_memory", shared_memory},
                  {"cooperative", cooperative},
                  {"clusters", clusters},
                  {"conditional", conditional},
                  {"no_change", no_change},
                  {"unused_pointer", unused_pointer},
                  {"clock_to_host", clock_to_host},
                  {"prints", [] { loop([](Pair& pair, long) { say<<<1, 1>>>(pair.from); }); }},
                  {"clock", [] { loop([](Pair& pair, long) { read_the_clock<<<1, 1>>>(pair.from); }); }}});

}  // namespace
