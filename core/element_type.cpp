#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include <lockstep/core/element_type.hpp>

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

}  // namespace

std::size_t bytes_of(Scalar scalar) {
  constexpr std::array<std::size_t, 13> sizes{8, 4, 2, 2, 1, 1, 2, 2, 4, 4, 8, 8, 1};
  return sizes.at(static_cast<std::size_t>(scalar));
}

std::vector<double> widen(Scalar scalar, std::span<const std::byte> bytes) {
  switch (scalar) {
    case Scalar::f64:
      return each_widened<double>(bytes);
    case Scalar::f32:
      return each_widened(bytes, from_float);
    case Scalar::f16:
      return each_widened(bytes, from_half);
    case Scalar::bf16:
      return each_widened(bytes, from_bfloat);
    case Scalar::i8:
      return each_widened<std::int8_t>(bytes);
    case Scalar::u8:
      return each_widened<std::uint8_t>(bytes);
    case Scalar::i16:
      return each_widened<std::int16_t>(bytes);
    case Scalar::u16:
      return each_widened<std::uint16_t>(bytes);
    case Scalar::i32:
      return each_widened<std::int32_t>(bytes);
    case Scalar::u32:
      return each_widened<std::uint32_t>(bytes);
    case Scalar::i64:
      return each_widened<std::int64_t>(bytes);
    case Scalar::u64:
      return each_widened<std::uint64_t>(bytes);
    default:
      return {};
  }
}

std::vector<std::byte> narrow(Scalar scalar, std::span<const double> values) {
  switch (scalar) {
    case Scalar::f64:
      return each_narrowed<double>(values);
    case Scalar::f32:
      return each_narrowed(values, to_float);
    case Scalar::i8:
      return each_narrowed<std::int8_t>(values);
    case Scalar::u8:
      return each_narrowed<std::uint8_t>(values);
    case Scalar::i16:
      return each_narrowed<std::int16_t>(values);
    case Scalar::u16:
      return each_narrowed<std::uint16_t>(values);
    case Scalar::i32:
      return each_narrowed<std::int32_t>(values);
    case Scalar::u32:
      return each_narrowed<std::uint32_t>(values);
    default:
      throw std::logic_error("this type is not stored as doubles");
  }
}

}  // namespace lockstep
