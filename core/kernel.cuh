// The device half of kernel.hpp.
#pragma once

#include <typeinfo>

#include <lockstep/core/kernel.hpp>
#include <lockstep/core/kernel_ir.hpp>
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

// `lockstep_fuse` in CMake compiles a file a second time, with LOCKSTEP_IR_ONLY, into the IR that fused
// kernels are linked from. In the first, it defines LOCKSTEP_IR as the symbol under which that IR is
// embedded.
template <class Functor>
struct PointBody {
#ifdef LOCKSTEP_IR_ONLY
  static __device__ __forceinline__ void call(const unsigned long long* arguments, long long i) {
    struct alignas(Functor) {
      unsigned char bytes[sizeof(Functor)];
    } copy;
    memcpy(&copy, arguments, sizeof copy);
    reinterpret_cast<const Functor&>(copy).at(i);
  }
#endif
};

#ifdef LOCKSTEP_IR_ONLY
/// It keeps the body in the IR. The linker drops this kernel, and with it each body that is not called.
template <class Functor>
__global__ void keep_body(decltype(&PointBody<Functor>::call)* address) {
  *address = &PointBody<Functor>::call;
}
#endif

#ifdef LOCKSTEP_IR
extern "C" const unsigned char LOCKSTEP_IR[];
#endif

template <class Functor>
const void* device_entry() {
#ifdef LOCKSTEP_IR_ONLY
  if constexpr (HasPointForm<Functor>) return reinterpret_cast<const void*>(&keep_body<Functor>);
  return nullptr;
#else
  const auto* entry = reinterpret_cast<const void*>(&run_kernel<Functor>);
#ifdef __cpp_rtti
  [[maybe_unused]] static const bool has_symbol = note_symbol(entry, typeid(KernelTag<Functor>).name());
#endif
#ifdef LOCKSTEP_IR
  if constexpr (HasPointForm<Functor>) {
    [[maybe_unused]] static const bool is_noted =
        note_ir(entry, typeid(PointBody<Functor>).name(), LOCKSTEP_IR);
  }
#endif
  return entry;
#endif
}

}  // namespace lockstep

/// Compiles a tile kernel for the device. For a point kernel, name `lockstep::EachPoint<Functor>`.
#define LOCKSTEP_DEVICE_KERNEL(...) template const void* lockstep::device_entry<__VA_ARGS__>()
