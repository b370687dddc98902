#include <cooperative_groups.h>
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>

#include <lockstep/tests/support/foreign_kernels.hpp>

namespace {

using lockstep::test::foreign::size;

__device__ int point() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void blend(const float* from, float* to, float source) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  to[point()] = from[point()] / 2 + from[(point() + 1) % size] / 4 + source;
}

__global__ void hasty_copy(const float* from, float* to) { to[point()] = from[point()]; }

struct Padded {
  char flag;
  double amount;
  float* x;
  const float* gain;
};

__global__ void add_member(Padded padded) {
  padded.x[point()] +=
      static_cast<float>(padded.flag * padded.amount) * (padded.gain != nullptr ? *padded.gain : 1);
}

struct Receiver {
  const float* x;
  float* out;
  std::int64_t index;
};

__global__ void receive(Receiver receiver) { receiver.out[receiver.index % size] = *receiver.x; }

__global__ void increment(float* x) { ++*x; }

__global__ void add_index(float* x) {
  const auto index = cooperative_groups::this_grid().thread_rank();
  x[index] += static_cast<float>(index);
}

__global__ void add_cluster(float* x) {
#if __CUDA_ARCH__ >= 900
  x[point()] += static_cast<float>(cooperative_groups::this_cluster().num_blocks());
#else
  x[point()] += 1;
#endif
}

__global__ void add_step(float* x, const std::int64_t* step) { x[point()] += static_cast<float>(*step); }

__global__ void count(float* x, float limit, int* flag) { *flag = ++*x >= limit ? 1 : 0; }

__global__ void sum(float* x) {
  if (point() > 0) atomicAdd(x, x[point()]);
}

__global__ void dawdle(int* calls, std::int64_t first, std::int64_t later) {
  const std::int64_t end = clock64() + ((*calls)++ == 0 ? first : later);
  while (clock64() < end) __nanosleep(100);
}

__global__ void mix(lockstep::test::Mix functor) { functor(point()); }

struct Negate {
  __device__ float operator()(float value) const { return -value; }
};

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

cudaLaunchConfig_t with(cudaLaunchAttribute& attribute, cudaStream_t stream) {
  return {dim3(size / 64), dim3(64), 0, stream, &attribute, 1};
}

template <class... Parameters, class... Arguments>
void launch_overlapped(void (*kernel)(Parameters...), cudaStream_t stream, Arguments... arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = with(attribute, stream);
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace

namespace lockstep::test {

void foreign::blend(cudaStream_t stream, const float* from, float* to, float source, int blocks) {
  ::blend<<<blocks, size / blocks, 0, stream>>>(from, to, source);
}

void foreign::add_index_in_3d(cudaStream_t stream, float* x) {
  add_index<<<dim3(2, 2, 2), dim3(8, 4, 2), 0, stream>>>(x);
}

void foreign::add_cluster_size(cudaStream_t stream, float* x, int cluster) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {static_cast<unsigned>(cluster), 1, 1};
  const cudaLaunchConfig_t config = with(attribute, stream);
  cudaLaunchKernelEx(&config, add_cluster, x);
}

void foreign::blend_overlapped(cudaStream_t stream, const float* from, float* to) {
  launch_overlapped(::blend, stream, from, to, 1.0F);
}

void foreign::copy_without_waiting(cudaStream_t stream, const float* from, float* to) {
  launch_overlapped(hasty_copy, stream, from, to);
}

void foreign::add_from_struct(cudaStream_t stream, float* x, double amount, char padding, const float* gain) {
  Padded padded{1, amount, x, gain};
  reinterpret_cast<char*>(&padded)[3] = padding;
  void* arguments = &padded;
  cudaLaunchKernel(reinterpret_cast<const void*>(add_member), dim3(1), dim3(size), &arguments, 0, stream);
}

void foreign::trace(cudaStream_t stream, const float* x, float* out, int index) {
  receive<<<1, 1, 0, stream>>>({x, out, index});
}

void foreign::increment_cooperatively(cudaStream_t stream, float* x) {
  void* arguments = &x;
  cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(increment), dim3(1), dim3(1), &arguments, 0,
                              stream);
}

void foreign::add_step_number(cudaStream_t stream, float* x, const std::int64_t* step) {
  add_step<<<1, size, 0, stream>>>(x, step);
}

void foreign::count_to(cudaStream_t stream, float* x, float limit, int* flag) {
  count<<<1, 1, 0, stream>>>(x, limit, flag);
}

void foreign::sum_with_atomics(cudaStream_t stream, float* x) { sum<<<size / 4, 4, 0, stream>>>(x); }

void foreign::dawdle(cudaStream_t stream, int* calls, std::int64_t first, std::int64_t later) {
  ::dawdle<<<1, 1, 0, stream>>>(calls, first, later);
}

void foreign::mix(cudaStream_t stream, const Mix& functor) { ::mix<<<2, size / 2, 0, stream>>>(functor); }

void foreign::negate_with_thrust(cudaStream_t stream, float* x) {
  thrust::transform(thrust::cuda::par_nosync.on(stream), x, x + size, x, Negate());
}

float foreign::sum_with_thrust(cudaStream_t stream, const float* x) {
  return thrust::reduce(thrust::cuda::par.on(stream), x, x + size);
}

void foreign::scan_with_cub(cudaStream_t stream, const float* from, float* to, void* workspace,
                            std::size_t bytes) {
  cub::DeviceScan::InclusiveScan(workspace, bytes, from, to, Larger(), size, stream);
}

__device__ int hidden;

__global__ void reverse(float* x, int words) {
  extern __shared__ float tile[];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[words - 1 - threadIdx.x] = x[i];
  __syncthreads();
  x[i] = tile[words - blockDim.x + threadIdx.x] + 1;
}

__global__ void count_twice(float* x) {
  ++hidden;
  ++x[0];
}

void foreign::reverse_in_shared(cudaStream_t stream, float* x, int bytes) {
  cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  reverse<<<size / 256, 256, bytes, stream>>>(x, bytes / 4);
}

void foreign::launch_with_attributes(cudaStream_t stream, float* x, [[maybe_unused]] unsigned carveout,
                                     int priority) {
  cudaLaunchAttribute attributes[2]{};
  attributes[0].id = cudaLaunchAttributePriority;
  attributes[0].val.priority = priority;
#if CUDART_VERSION >= 12050
  attributes[1].id = cudaLaunchAttributePreferredSharedMemoryCarveout;
  attributes[1].val.sharedMemCarveout = carveout;
#endif
  const cudaLaunchConfig_t config{1, 1, 0, stream, attributes, 2};
  cudaLaunchKernelEx(&config, count_twice, x);
}

void foreign::count_in_a_variable(cudaStream_t stream, float* x) { count_twice<<<1, 1, 0, stream>>>(x); }

int foreign::hidden_count() {
  int count = 0;
  cudaMemcpyFromSymbol(&count, hidden, sizeof count);
  return count;
}

cudaError_t foreign::copy_to_variable(cudaStream_t stream, const float* x) {
  return cudaMemcpyToSymbolAsync(hidden, x, sizeof(float), 0, cudaMemcpyDeviceToDevice, stream);
}

}  // namespace lockstep::test
