#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <tuple>

#include <boost/mp11/algorithm.hpp>

#include <lockstep/core/element_type.hpp>
#include <lockstep/core/widen.hpp>

namespace lockstep {
namespace {

constexpr unsigned extra_mantissa_bits = 52 - 23;
constexpr std::uint32_t float_mantissa = (1U << 23U) - 1;

/// A conversion would make a signalling NaN quiet, and programs keep integers in floats.
double from_float(std::uint32_t bits) {
  const auto value = std::bit_cast<float>(bits);
  if (!std::isnan(value)) return value;
  return std::bit_cast<double>(std::uint64_t{bits >> 31U} << 63U | std::uint64_t{0x7ff} << 52U |
                               std::uint64_t{bits & float_mantissa} << extra_mantissa_bits);
}

std::uint32_t to_float(double value) {
  if (!std::isnan(value)) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return static_cast<std::uint32_t>(bits >> 63U << 31U | 0xffU << 23U |
                                    (bits >> extra_mantissa_bits & float_mantissa));
}

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10U & 0x1fU;
  const int mantissa = bits & 0x3ffU;
  const double size = exponent == 0   ? std::ldexp(mantissa, -24)
                      : exponent < 31 ? std::ldexp(1024 + mantissa, exponent - 25)
                      : mantissa == 0 ? std::numeric_limits<double>::infinity()
                                      : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -size : size;
}

double from_bfloat(std::uint16_t bits) { return from_float(std::uint32_t{bits} << 16U); }

template <class To, class From>
To cast(From value) {
  return static_cast<To>(value);
}

template <class T>
std::vector<double> each_widened(std::span<const std::byte> bytes, double (*convert)(T) = cast<double, T>) {
  std::vector<double> values(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) {
    T value{};
    std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
    values[i] = convert(value);
  }
  return values;
}

template <class T>
std::vector<std::byte> each_narrowed(std::span<const double> values, T (*convert)(double) = cast<T, double>) {
  std::vector<std::byte> bytes(values.size() * sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const T value = convert(values[i]);
    std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
  }
  return bytes;
}

/// Calls `use` with a value of the integer type that `scalar` names.
template <class Use>
auto with_integer(Scalar scalar, Use use) {
  const std::tuple<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                   std::int64_t, std::uint64_t>
      integers;
  return boost::mp11::mp_with_index<8>(
      static_cast<std::size_t>(scalar) - static_cast<std::size_t>(Scalar::i8),
      [&](auto index) { return use(std::get<index>(integers)); });
}

}  // namespace

std::size_t bytes_of(Scalar scalar) {
  constexpr std::array<std::size_t, 13> sizes{8, 4, 2, 2, 1, 1, 2, 2, 4, 4, 8, 8, 1};
  return sizes.at(static_cast<std::size_t>(scalar));
}

std::vector<double> widen(Scalar scalar, std::span<const std::byte> bytes) {
  if (scalar == Scalar::f64) return each_widened<double>(bytes);
  if (scalar == Scalar::f32) return each_widened(bytes, from_float);
  if (scalar == Scalar::f16) return each_widened(bytes, from_half);
  if (scalar == Scalar::bf16) return each_widened(bytes, from_bfloat);
  if (scalar == Scalar::opaque) return {};
  return with_integer(scalar, [&](auto integer) { return each_widened<decltype(integer)>(bytes); });
}

std::vector<std::byte> narrow(Scalar scalar, std::span<const double> values) {
  if (scalar == Scalar::f64) return each_narrowed<double>(values);
  if (scalar == Scalar::f32) return each_narrowed(values, to_float);
  if (scalar < Scalar::i8 || scalar > Scalar::u32)
    throw std::logic_error("this type is not stored as doubles");
  return with_integer(scalar, [&](auto integer) { return each_narrowed<decltype(integer)>(values); });
}

}  // namespace lockstep
