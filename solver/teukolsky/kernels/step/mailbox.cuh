// Values that one block of a cluster sends to another. A barrier of the whole cluster would do, but it
// comes with a fence over all memory and empties the first-level cache, which holds the spilled registers.
// Here the receiver has a counter in its shared memory (an mbarrier), and each store counts itself off.
#pragma once

#include <cstdint>

#include <lockstep/core/cuda/compat.hpp>

#define LOCKSTEP_MAILBOXES (__CUDA_ARCH__ >= 900 && LOCKSTEP_CLUSTER_STORES)

#if LOCKSTEP_MAILBOXES
namespace lockstep::teukolsky::mailbox {

__device__ __forceinline__ std::uint32_t address(const void* shared) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
}

__device__ __forceinline__ std::uint32_t address_in_block(const void* shared, int rank) {
  std::uint32_t there = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(address(shared)), "r"(rank));
  return there;
}

/// One thread opens it, and a barrier of the cluster follows before anything is sent.
__device__ __forceinline__ void open(double* box) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1;\n fence.mbarrier_init.release.cluster;" ::"r"(address(box))
      : "memory");
}

__device__ __forceinline__ void send(double value, std::uint32_t to, std::uint32_t box) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(to),
               "d"(value), "r"(box)
               : "memory");
}

/// One thread says how much makes a delivery. It may do so after the values have arrived.
__device__ __forceinline__ void expect(double* box, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address(box)), "r"(bytes)
               : "memory");
}

/// `delivery` counts the deliveries to this box from 0.
__device__ __forceinline__ void wait(double* box, int delivery) {
  for (std::uint32_t done = 0; done == 0;) {
    asm volatile(
        "{\n .reg .pred p;\n mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\n selp.u32 %0, 1, 0, p;\n}"
        : "=r"(done)
        : "r"(address(box)), "r"(delivery & 1)
        : "memory");
  }
}

}  // namespace lockstep::teukolsky::mailbox
#endif
