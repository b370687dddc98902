// What the elements of an array are, as far as comparing, reporting and storing them goes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// CUDA's 16-bit floats, which need not be included.
struct __half;
struct __nv_bfloat16;

namespace lockstep {

/// The integers are in order of size, signed before unsigned. `opaque` is one byte of an unknown struct.
enum class Scalar { f64, f32, f16, bf16, i8, u8, i16, u16, i32, u32, i64, u64, opaque };

std::size_t bytes_of(Scalar scalar);
inline bool is_floating(Scalar scalar) { return scalar <= Scalar::bf16; }

namespace detail {

template <class T>
constexpr Scalar scalar_of() {
  if constexpr (std::is_enum_v<T>) {
    return scalar_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t)) {
    return static_cast<Scalar>(static_cast<int>(Scalar::i8) + 2 * __builtin_ctz(sizeof(T)) +
                               (std::is_signed_v<T> ? 0 : 1));
  } else {
    return std::is_same_v<T, double>          ? Scalar::f64
           : std::is_same_v<T, float>         ? Scalar::f32
           : std::is_same_v<T, __half>        ? Scalar::f16
           : std::is_same_v<T, __nv_bfloat16> ? Scalar::bf16
                                              : Scalar::opaque;
  }
}

/// Whether a `T` is nothing but these members, which are all of one kind of number.
template <class T, class First, class... Others>
constexpr bool consists_of() {
  return sizeof(T) == (1 + sizeof...(Others)) * sizeof(First) && (std::is_same_v<First, Others> && ...) &&
         scalar_of<First>() != Scalar::opaque;
}

template <class T, class = void>
inline constexpr bool is_complex_number = false;
template <class T>
inline constexpr bool
    is_complex_number<T, std::void_t<decltype(std::declval<const T&>().imag()), typename T::value_type>> =
        consists_of<T, typename T::value_type, typename T::value_type>();

template <class T, std::size_t Lanes, class = void>
inline constexpr bool has_lanes = false;
template <class T>
inline constexpr bool has_lanes<T, 1, std::void_t<decltype(T::x)>> = consists_of<T, decltype(T::x)>();
template <class T>
inline constexpr bool has_lanes<T, 2, std::void_t<decltype(T::x), decltype(T::y)>> =
    consists_of<T, decltype(T::x), decltype(T::y)>();
template <class T>
inline constexpr bool has_lanes<T, 3, std::void_t<decltype(T::x), decltype(T::y), decltype(T::z)>> =
    consists_of<T, decltype(T::x), decltype(T::y), decltype(T::z)>();
template <class T>
inline constexpr bool
    has_lanes<T, 4, std::void_t<decltype(T::x), decltype(T::y), decltype(T::z), decltype(T::w)>> =
        consists_of<T, decltype(T::x), decltype(T::y), decltype(T::z), decltype(T::w)>();

/// float4, int2, __half2 and their like.
template <class T>
inline constexpr bool is_cuda_vector =
    has_lanes<T, 1> || has_lanes<T, 2> || has_lanes<T, 3> || has_lanes<T, 4>;

}  // namespace detail

struct ElementType {
  Scalar scalar = Scalar::f64;
  std::size_t lanes = 1;  ///< scalars in each element
  bool is_complex = false;
  /// It is hashed and stored as doubles, as are `double` and the arithmetic types of up to four bytes.
  bool as_doubles = true;

  template <class T>
  static constexpr ElementType of() {
    if constexpr (detail::scalar_of<T>() != Scalar::opaque) {
      return {detail::scalar_of<T>(), 1, false,
              std::is_same_v<T, double> || (std::is_arithmetic_v<T> && sizeof(T) <= 4)};
    } else if constexpr (detail::is_complex_number<T>) {
      return {detail::scalar_of<typename T::value_type>(), 2, true, false};
    } else {
      static_assert(std::is_trivially_copyable_v<T> || detail::is_cuda_vector<T>,
                    "a state is copied as bytes");
      if constexpr (detail::is_cuda_vector<T>) {
        return {detail::scalar_of<decltype(T::x)>(), sizeof(T) / sizeof(T::x), false, false};
      } else {
        return {Scalar::opaque, sizeof(T), false, false};
      }
    }
  }

  /// For memory of an unknown type.
  static constexpr ElementType of_bytes() { return {Scalar::opaque, 1, false, false}; }

  bool operator==(const ElementType& other) const {
    return scalar == other.scalar && lanes == other.lanes && is_complex == other.is_complex &&
           as_doubles == other.as_doubles;
  }
};

}  // namespace lockstep
