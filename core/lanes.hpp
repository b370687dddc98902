// W doubles that go through the same operations: a vector register on a CPU, W registers of one thread on a
// GPU. Each lane rounds as a plain double does, so the width never changes a bit.
#pragma once

#include <array>
#include <cstring>
#include <utility>

#include <lockstep/core/portable.hpp>

#if defined(__x86_64__) && !defined(__CUDACC__)
#include <immintrin.h>
#endif

namespace lockstep {
namespace detail {

#ifdef __CUDACC__
template <int W>
struct LaneStorage {
  struct alignas(W > 1 ? 16 : 8) Type : std::array<double, W> {};
  static constexpr bool is_vector = false;
};
#else
template <int W>
struct LaneStorage {
  using Type [[gnu::vector_size(W * sizeof(double))]] = double;
  static constexpr bool is_vector = true;
};
template <>
struct LaneStorage<1> {
  using Type = std::array<double, 1>;
  static constexpr bool is_vector = false;
};
#endif

}  // namespace detail

template <int W>
class Lanes {
 public:
  Lanes() = default;
#ifndef __CUDACC__
  // GCC would copy the bytes of a struct sixteen at a time. A whole vector that is then loaded has to wait
  // until those stores have reached the cache, which halves the speed of a step.
  Lanes(const Lanes& other) : v_(other.v_) {}
  Lanes& operator=(const Lanes& other) {
    v_ = other.v_;
    return *this;
  }
#endif

  /// Every lane gets `value`. Implicit, so that a formula reads the same for doubles and for lanes.
  LOCKSTEP_HD Lanes(double value) {
    if constexpr (is_vector) {
      v_ = value - Storage{};  // x - 0 is x, also for x = -0
    } else {
      *this = generate([&](int) { return value; });
    }
  }

  template <class F>
  LOCKSTEP_HD static Lanes generate(F lane) {
    Storage all{};
    LOCKSTEP_UNROLL
    for (int i = 0; i < W; ++i) all[i] = lane(i);
    return of(all);
  }

  /// On a GPU, `from` and `to` must be aligned to 16 bytes when W > 1.
  LOCKSTEP_HD static Lanes load(const double* from) {
#ifdef __CUDA_ARCH__
    return of(*reinterpret_cast<const Storage*>(from));
#else
    Storage all;
    std::memcpy(&all, from, sizeof all);
    return of(all);
#endif
  }
  LOCKSTEP_HD void store(double* to) const {
#ifdef __CUDA_ARCH__
    *reinterpret_cast<Storage*>(to) = v_;
#else
    const Storage all = v_;
    std::memcpy(to, &all, sizeof all);
#endif
  }

  LOCKSTEP_HD double operator[](int lane) const { return v_[lane]; }

  /// Lanes `First` to `First + W - 1` of `low` followed by `high`.
  template <int First>
  LOCKSTEP_HD static Lanes splice(const Lanes& low, const Lanes& high) {
    if constexpr (is_vector) {
      return shuffle<First>(low, high, std::make_integer_sequence<int, W>());
    } else {
      return generate([&](int i) { return First + i < W ? low[(First + i) % W] : high[(First + i) % W]; });
    }
  }

  LOCKSTEP_HD friend Lanes operator-(const Lanes& a) {
    if constexpr (is_vector) return of(-a.v_);
    return generate([&](int i) { return -a[i]; });
  }
  LOCKSTEP_HD friend Lanes operator+(const Lanes& a, const Lanes& b) {
    if constexpr (is_vector) return of(a.v_ + b.v_);
    return generate([&](int i) { return a[i] + b[i]; });
  }
  LOCKSTEP_HD friend Lanes operator-(const Lanes& a, const Lanes& b) {
    if constexpr (is_vector) return of(a.v_ - b.v_);
    return generate([&](int i) { return a[i] - b[i]; });
  }
  LOCKSTEP_HD friend Lanes operator*(const Lanes& a, const Lanes& b) {
    if constexpr (is_vector) return of(a.v_ * b.v_);
    return generate([&](int i) { return a[i] * b[i]; });
  }
  LOCKSTEP_HD friend Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
#ifndef __CUDACC__
#ifdef __AVX512F__
    if constexpr (W == 8) return of(_mm512_fmadd_pd(a.v_, b.v_, c.v_));
#endif
#ifdef __FMA__
    if constexpr (W == 4) return of(_mm256_fmadd_pd(a.v_, b.v_, c.v_));
#endif
#endif
    return generate([&](int i) { return std::fma(a[i], b[i], c[i]); });
  }

 private:
  using Storage = typename detail::LaneStorage<W>::Type;
  static constexpr bool is_vector = detail::LaneStorage<W>::is_vector;

  LOCKSTEP_HD static Lanes of(const Storage& storage) {
    Lanes result;
    result.v_ = storage;
    return result;
  }

  template <int First, int... I>
  LOCKSTEP_HD static Lanes shuffle(const Lanes& low, const Lanes& high, std::integer_sequence<int, I...>) {
#if defined(__clang__) && !defined(__CUDACC__)
    return of(__builtin_shufflevector(low.v_, high.v_, (First + I)...));
#elif !defined(__CUDACC__)
    using Indices = decltype(low.v_ < high.v_);
    return of(__builtin_shuffle(low.v_, high.v_, Indices{(First + I)...}));
#endif
  }

  Storage v_;
};

}  // namespace lockstep
