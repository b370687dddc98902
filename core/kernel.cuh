// The device half of kernel.hpp.
#pragma once

#include <typeinfo>

#include <lockstep/core/kernel.hpp>
#include <lockstep/core/kernel_symbol.hpp>

namespace lockstep {

class DeviceBlock {
 public:
  __device__ int index() const { return static_cast<int>(blockIdx.x); }
  __device__ int threads() const { return static_cast<int>(blockDim.x); }
  template <class T>
  __device__ T* shared() const {
    extern __shared__ __align__(16) unsigned char dynamic_shared[];
    return reinterpret_cast<T*>(dynamic_shared);
  }

  /// A barrier precedes each phase but the first, so a kernel of one phase has none.
  template <class Body>
  __device__ __forceinline__ void phase(Body body) {
    if (started_) __syncthreads();
    started_ = true;
    body(static_cast<int>(threadIdx.x));
  }

 private:
  bool started_ = false;
};

namespace detail {

/// A functor states `max_threads`, and may state `min_blocks` to bound its registers.
template <class Functor, class = void>
inline constexpr int min_blocks = 0;
template <class Functor>
inline constexpr int min_blocks<Functor, std::void_t<decltype(Functor::min_blocks)>> = Functor::min_blocks;

}  // namespace detail

template <class Functor>
__global__ void __launch_bounds__(Functor::max_threads, detail::min_blocks<Functor>)
    run_kernel(const __grid_constant__ Functor functor) {
#if __CUDA_ARCH__ >= 900
  // Under dependent launch this kernel may start before the one ahead has ended. It lets the next one start
  // too, and waits before it touches memory. Under any other launch both calls do nothing.
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
#endif
  DeviceBlock block;
  functor(block);
}

/// One index of a point kernel. It is never launched: fused kernels are made from its PTX.
template <class Functor>
struct AtIndex {
  static constexpr int max_threads = Functor::max_threads;

  Functor functor;
  std::int64_t index;

  __device__ void operator()(DeviceBlock& /*block*/) const { functor.at(index); }
};

template <class Functor>
const void* device_entry() {
  const auto* entry = reinterpret_cast<const void*>(&run_kernel<Functor>);
#ifdef __cpp_rtti
  [[maybe_unused]] static const bool has_symbol = note_symbol(entry, typeid(KernelTag<Functor>).name());
#endif
#ifdef LOCKSTEP_FUSE  // from `lockstep_fuse` in CMake
  if constexpr (HasPointForm<Functor>) {
    [[maybe_unused]] static const bool is_noted = note_point_entry(entry, device_entry<AtIndex<Functor>>());
  }
#endif
  return entry;
}

}  // namespace lockstep

/// Compiles a tile kernel for the device. For a point kernel, name `lockstep::EachPoint<Functor>`.
#define LOCKSTEP_DEVICE_KERNEL(...) template const void* lockstep::device_entry<__VA_ARGS__>()
