// A kernel is a trivially copyable functor whose members are its arguments. It is written once, and this
// file gives it a host entry and a device entry.
//
//   point kernel:  LOCKSTEP_HD void operator()(std::int64_t i) const;
//   tile kernel:   template <class Block> LOCKSTEP_HD void operator()(Block& block) const;
//
// A functor that is only named in .cpp files gets its device code from LOCKSTEP_DEVICE_KERNEL in a .cu file.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include <lockstep/core/portable.hpp>

namespace lockstep {

struct Shape {
  std::uint32_t blocks = 1;
  std::uint32_t threads = 1;
  std::uint32_t shared_bytes = 0;
  std::uint32_t cluster = 1;  ///< blocks that run together and can reach each other's shared memory
  bool cooperative = false;   ///< all blocks are resident at once, so one may wait for another

  /// A tile is what the host runs in one call: a block, a cluster, or a whole cooperative grid.
  [[nodiscard]] std::uint32_t tiles() const { return cooperative ? 1 : blocks / cluster; }
  bool operator==(const Shape&) const = default;
};

/// The indices `row * pitch + point`.
struct Domain {
  std::int64_t points = 0;
  std::int64_t rows = 1;
  std::int64_t pitch = 0;

  bool operator==(const Domain&) const = default;
};

/// A tile kernel that does no more than call `at` for each index of its `domain`. It can be fused.
template <class Functor>
concept HasPointForm = requires(const Functor& functor) {
  functor.at(std::int64_t{});
  { functor.domain() } -> std::same_as<Domain>;
};

struct PointForm {
  void (*host)(const void* args, std::int64_t first, std::int64_t end) = nullptr;  ///< null if there is none
  Domain domain{};
  bool is_built_in = false;  ///< so its footprints need no proof
  std::string why_no_footprint{};

  bool operator==(const PointForm&) const = default;
};

struct Kernel {
  using HostEntry = void (*)(const void* args, const Shape& shape, std::uint32_t tile);

  const void* device = nullptr;  ///< null in a build without CUDA
  HostEntry host = nullptr;
  Shape shape;
  std::vector<std::byte> args;  ///< the functor; graph caches compare these bytes
  PointForm point_form{};

  bool operator==(const Kernel&) const = default;
};

/// One block of a tile kernel, on the host. `DeviceBlock` has the same members.
class HostBlock {
 public:
  /// Shared memory starts as NaNs, and is valid until this thread makes its next block.
  HostBlock(const Shape& shape, std::uint32_t index);

  [[nodiscard]] LOCKSTEP_HD int index() const { return index_; }
  [[nodiscard]] LOCKSTEP_HD int threads() const { return threads_; }
  template <class T>
  [[nodiscard]] LOCKSTEP_HD T* shared() const {
    return static_cast<T*>(shared_);
  }

  /// Calls `body(thread)` for each thread of the block, then waits for them all.
  template <class Body>
  LOCKSTEP_HD void phase(Body body) const {
    for (int thread = 0; thread < threads_; ++thread) body(thread);
  }

 private:
  int index_;
  int threads_;
  void* shared_;
};

/// The device entry of a tile kernel.
template <class Functor>
const void* device_entry();

#if defined(LOCKSTEP_CUDA) && !LOCKSTEP_CUDA
template <class Functor>
const void* device_entry() {
  return nullptr;
}
#endif

/// Turns a point kernel into a tile kernel, with one thread for each point.
template <class Functor>
struct EachPoint {
  static constexpr int max_threads = 256;

  Functor functor;
  std::int64_t points;

  [[nodiscard]] Domain domain() const { return {points}; }
  LOCKSTEP_HD void at(std::int64_t i) const { functor(i); }

  template <class Block>
  LOCKSTEP_HD void operator()(Block& block) const {
    block.phase([&](int thread) {
      const std::int64_t i = std::int64_t{block.index()} * max_threads + thread;
      if (i < points) functor(i);
    });
  }
};

/// Stray padding cannot change a result, but it makes a cache miss. After a long array of structs, GCC 12
/// clears the wrong bytes (its bug 115527), so it must first find the padding that follows such a functor.
template <class Functor>
void clear_padding([[maybe_unused]] Functor& functor) {
#if (!defined(__CUDACC__) || (__CUDACC_VER_MAJOR__ >= 13 && !defined(__CUDA_ARCH__))) && \
    __has_builtin(__builtin_clear_padding)
  struct EndsInPadding {
    Functor first;
    std::uint16_t wide;
    std::uint8_t narrow;
  };
  alignas(EndsInPadding) std::array<std::byte, sizeof(EndsInPadding)> trial;
  trial.fill(std::byte{1});
  void* bytes = trial.data();
  __builtin_clear_padding(static_cast<EndsInPadding*>(bytes));
  if (trial.back() == std::byte{0}) __builtin_clear_padding(&functor);
#endif
}

template <class Functor>
std::vector<std::byte> argument_bytes(Functor functor) {
  static_assert(std::is_trivially_copyable_v<Functor>, "a kernel's arguments are copied as bytes");
  clear_padding(functor);
  std::vector<std::byte> bytes(sizeof functor);
  std::memcpy(bytes.data(), &functor, sizeof functor);
  return bytes;
}

template <class Functor>
Kernel tile_kernel(const Functor& functor, const Shape& shape) {
  const Kernel::HostEntry host = [](const void* args, const Shape& launch, std::uint32_t tile) {
    HostBlock block(launch, tile);
    const Functor local = *static_cast<const Functor*>(args);  // a copy cannot alias what the kernel writes
    local(block);
  };
  Kernel kernel{device_entry<Functor>(), host, shape, argument_bytes(functor)};
  if constexpr (HasPointForm<Functor>) {
    kernel.point_form = {[](const void* args, std::int64_t first, std::int64_t end) {
                           const Functor local = *static_cast<const Functor*>(args);
                           for (std::int64_t i = first; i < end; ++i) local.at(i);
                         },
                         functor.domain(), requires {Functor::is_built_in;
  }
};
}  // namespace lockstep
return kernel;
}

/// Calls `functor(i)` for each i below `points`.
template <class Functor>
Kernel point_kernel(const Functor& functor, std::int64_t points) {
  constexpr int threads = EachPoint<Functor>::max_threads;
  const auto blocks = static_cast<std::uint32_t>(std::max<std::int64_t>((points + threads - 1) / threads, 1));
  return tile_kernel(EachPoint<Functor>{functor, points}, {blocks, threads});
}

}  // namespace lockstep

#ifdef __CUDACC__
#include <lockstep/core/kernel.cuh>
#endif
