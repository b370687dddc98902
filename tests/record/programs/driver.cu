// Programs that use the driver's API. They look it up, so that they start on a machine without a GPU.
#include <cuda.h>
#include <dlfcn.h>

#include "plain.cuh"

/// Named as NCCL names its kernels, which is how the recorder knows them.
extern "C" __global__ void ncclDevKernel_StandIn(float* values) { values[0] = 1; }

namespace {

/// Adds the first row that `map` describes to `values`. Before sm_90 it does nothing.
__global__ void add_tile(const __grid_constant__ CUtensorMap map, float* values) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) float tile[threads];
  __shared__ alignas(8) std::uint64_t barrier;
  const auto at = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at), "n"(sizeof tile));
    asm volatile(
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], "
        "[%3];" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(tile))),
        "l"(&map), "r"(0), "r"(at)
        : "memory");
    asm volatile("{ .reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W; }" ::"r"(at)
                 : "memory");
  }
  __syncthreads();
  values[threadIdx.x] += tile[threadIdx.x] / 4;
#endif
}

#define DRIVER_SYMBOL(text) dlsym(dlopen("libcuda.so.1", RTLD_LAZY), text)
#define DRIVER(name) reinterpret_cast<decltype(name)*>(DRIVER_SYMBOL(#name))

void virtual_memory() {
  constexpr std::size_t bytes = std::size_t{1} << 21U;
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  Pair pair;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle memory = 0;
  check(DRIVER(cuMemAddressReserve)(&address, bytes, 0, 0, 0));
  check(DRIVER(cuMemCreate)(&memory, bytes, &kind, 0));
  check(DRIVER(cuMemMap)(address, bytes, 0, memory, 0));
  check(DRIVER(cuMemSetAccess)(address, bytes, &access, 1));
  pair.to = reinterpret_cast<float*>(address);
  for (long step = 0; step < steps(); ++step) pair.step();
}

/// The array is known to the kernel only by its descriptor.
void tensor_map() {
  Pair pair;
  CUtensorMap map{};
  const cuuint64_t size = points, stride = 0;
  const cuuint32_t box = threads, one = 1;
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major >= 9)
    check(DRIVER(cuTensorMapEncodeTiled)(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, to_device(ramp()), &size,
                                         &stride, &box, &one, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                         CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    add_tile<<<1, threads>>>(map, pair.from);
  }
}

void nccl() {
  Pair pair;
  for (long step = 0; step < steps(); ++step) {
    pair.step();
    ncclDevKernel_StandIn<<<1, 1>>>(pair.from);
  }
}

void two_contexts() {
  Pair first;
  CUcontext contexts[2]{};
  check(DRIVER(cuCtxGetCurrent)(&contexts[0]));
  using Create = CUresult(CUcontext*, unsigned, CUdevice);
  check(reinterpret_cast<Create*>(DRIVER_SYMBOL("cuCtxCreate_v2"))(&contexts[1], 0, 0));
  Pair second;
  for (long step = 0; step < 2 * steps(); ++step) {
    check(DRIVER(cuCtxSetCurrent)(contexts[step % 2]));
    (step % 2 == 0 ? first : second).step();
  }
}

const bool are_added = add_programs({{"virtual_memory", virtual_memory},
                                     {"tensor_map", tensor_map},
                                     {"nccl", nccl},
                                     {"two_contexts", two_contexts}});

}  // namespace
