#include <algorithm>
#include <cmath>
#include <cstring>

#include <lockstep/core/widen.hpp>
#include <lockstep/verify/audit/values.hpp>

namespace lockstep::audit {
namespace {

template <class T, class Change>
void change_each(std::span<std::byte> bytes, std::size_t offset, Change change) {
  for (std::size_t at = -offset % sizeof(T); at + sizeof(T) <= bytes.size(); at += sizeof(T)) {
    T value{};
    std::memcpy(&value, &bytes[at], sizeof value);
    value = static_cast<T>(change(value, (offset + at) / sizeof(T) % 2 != 0));
    std::memcpy(&bytes[at], &value, sizeof value);
  }
}

template <class Real>
void poison_reals(std::span<std::byte> bytes, std::size_t offset, Poison how) {
  if (how == Poison::harsh)
    return change_each<Real>(bytes, offset, [](Real, bool odd) { return odd ? -1e30F : 1e30F; });
  change_each<Real>(bytes, offset, [how](Real value, bool) {
    if (how == Poison::slight) return std::isnormal(value) ? value * Real{0.999755859375} : Real{0x1p-12};
    return std::isnormal(value) ? value * Real{0.5625} : Real{0.4375};
  });
}

template <class Whole>
void poison_wholes(std::span<std::byte> bytes, std::size_t offset, Poison how) {
  change_each<Whole>(bytes, offset, [how](Whole value, bool) -> Whole {
    if (value == 0) return 1;
    if (how == Poison::harsh) return value / 2;
    // A divisor must not become 0.
    return value == 1 && sizeof(Whole) > 1 ? 2 : value > 0 ? value - 1 : value + 1;
  });
}

/// The elements change places, or else each word that is not part of a pointer changes in its last bit.
void poison_structs(std::span<std::byte> bytes, std::size_t offset, std::size_t size, Poison how) {
  if (how == Poison::mild && bytes.size() > size && bytes.size() % size == 0) {
    std::rotate(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(size), bytes.end());
  } else if (size % sizeof(std::uint64_t) != 0) {
    change_each<std::uint8_t>(bytes, offset,
                              [](unsigned value, bool odd) { return odd ? value : value ^ 1U; });
  } else {
    change_each<std::uint64_t>(bytes, offset, [](std::uint64_t word, bool) {
      return word >> 40U != 0 && word >> 48U == 0 ? word : word ^ (word >> 32U != 0 ? 0x1'0000'0001U : 1U);
    });
  }
}

}  // namespace

void fill(std::span<std::byte> bytes, const ElementType& type, int round) {
  std::ranges::fill(bytes, std::byte{});
  if (round == 0) return;
  if (is_floating(type.scalar)) return poison(bytes, 0, type, round == 1 ? Poison::mild : Poison::harsh);
  const std::size_t unit = type.scalar == Scalar::opaque ? 4 : bytes_of(type.scalar);
  for (std::size_t at = 0; at < bytes.size(); at += round == 1 ? unit : 1)
    bytes[at] = std::byte(round == 1 ? 1 : 0x7e);
}

void poison(std::span<std::byte> bytes, std::size_t offset, const ElementType& type, Poison how) {
  if (how == Poison::slight && type.scalar != Scalar::f64 && type.scalar != Scalar::f32) return;
  switch (type.scalar) {
    case Scalar::f64:
      return poison_reals<double>(bytes, offset, how);
    case Scalar::f32:
      return poison_reals<float>(bytes, offset, how);
    case Scalar::f16:
    case Scalar::bf16:
      return change_each<std::uint16_t>(bytes, offset, [how](unsigned value, bool odd) {
        return how == Poison::harsh ? (odd ? 0xf000U : 0x7000U) : value == 0x3800U ? 0x3400U : 0x3800U;
      });
    case Scalar::i8:
    case Scalar::u8:
      return poison_wholes<std::int8_t>(bytes, offset, how);
    case Scalar::i16:
    case Scalar::u16:
      return poison_wholes<std::int16_t>(bytes, offset, how);
    case Scalar::i32:
    case Scalar::u32:
      return poison_wholes<std::int32_t>(bytes, offset, how);
    case Scalar::i64:
    case Scalar::u64:
      return poison_wholes<std::int64_t>(bytes, offset, how);
    case Scalar::opaque:
      return poison_structs(bytes, offset, type.lanes, how);
  }
}

bool are_alike(std::span<const std::byte> a, std::span<const std::byte> b, const ElementType& type,
               bool roughly) {
  if (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0) return true;
  if (!roughly || !is_floating(type.scalar) || a.size() % bytes_of(type.scalar) != 0) return false;
  const std::vector<double> these = widen(type.scalar, a);
  const std::vector<double> those = widen(type.scalar, b);
  double largest = 0;
  for (const double value : these)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double slack = (bytes_of(type.scalar) == 2 ? 5e-2 : 1e-3) * largest;
  return std::ranges::equal(these, those, [&](double x, double y) {
    return x == y || std::abs(x - y) <= slack || (std::isnan(x) && std::isnan(y));
  });
}

}  // namespace lockstep::audit
