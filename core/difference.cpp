#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include <lockstep/core/difference.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/support/text.hpp>
#include <lockstep/core/widen.hpp>

namespace lockstep {
namespace {

/// One value of a field.
struct FieldValue {
  const Field& field;
  std::size_t row, index;
  std::size_t first = 0;  ///< where `field` is a part: the index of its first value in the whole

  [[nodiscard]] double number() const {
    const std::vector<double>& values = field.rows[row].values;
    return values.empty() ? 0.0 : values.at(index);
  }

  /// As it is stored.
  [[nodiscard]] std::uint64_t bits() const {
    if (field.type.as_doubles) return std::bit_cast<std::uint64_t>(number());
    std::uint64_t bits = 0;
    std::memcpy(&bits, &field.bytes.at(index * bytes_of(field.type.scalar)), bytes_of(field.type.scalar));
    return bits;
  }

  /// As the solver held it, for a floating-point value.
  [[nodiscard]] std::uint64_t own_bits() const {
    if (!field.type.as_doubles) return bits();
    std::uint64_t bits = 0;
    const std::vector<std::byte> own = narrow(field.type.scalar, std::vector{number()});
    std::memcpy(&bits, own.data(), own.size());
    return bits;
  }

  [[nodiscard]] std::string text() const {
    const Scalar scalar = field.type.scalar;
    if (scalar == Scalar::opaque) return fmt::format("{:#04x}", bits());
    if (scalar == Scalar::u64) return fmt::to_string(bits());
    if (scalar == Scalar::i64) return fmt::to_string(static_cast<std::int64_t>(bits()));
    if (!is_floating(scalar)) return fmt::to_string(static_cast<std::int64_t>(number()));
    return fmt::format(
        "{:#0{}x} ({})", own_bits(), 2 + 2 * bytes_of(scalar),
        scalar == Scalar::f64 ? fmt::to_string(number()) : fmt::to_string(static_cast<float>(number())));
  }
};

bool is_tolerant(const Field& field) { return field.tolerance && is_floating(field.type.scalar); }

double share_of_tolerance(const FieldValue& want, const FieldValue& got) {
  return want.field.tolerance.value_or(Tolerance()).share(want.number(), got.number());
}

std::string both_values(const FieldValue& want, const FieldValue& got) {
  std::string text = fmt::format("expected {}, got {}", want.text(), got.text());
  if (!is_floating(want.field.type.scalar)) return text;
  if (is_tolerant(want.field))
    return fmt::format("{}, {:.3g} times the tolerance apart", text, share_of_tolerance(want, got));
  const std::uint64_t ulps = ulps_between(want.own_bits(), got.own_bits(), bytes_of(want.field.type.scalar));
  return fmt::format("{}, {} ULP{} apart", text, ulps, ulps == 1 ? "" : "s");
}

template <class Visit>
void for_each_unequal_on_host(const Field& expected, const Field& actual, std::size_t first, Visit visit) {
  for (std::size_t row = 0; row < expected.rows.size(); ++row) {
    const auto stored = [&](const Field& field) {
      return field.type.as_doubles ? std::as_bytes(std::span(field.rows[row].values))
                                   : std::span(field.bytes);
    };
    const std::span<const std::byte> a = stored(expected);
    const std::span<const std::byte> b = stored(actual);
    if (a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0)) continue;
    for (std::size_t i = 0; i < expected.row_values; ++i) {
      const FieldValue want{expected, row, i, first};
      const FieldValue got{actual, row, i, first};
      if (want.bits() != got.bits()) visit(want, got);
    }
  }
}

/// Under a tolerance, if the GPU can tell: the first value of the part that has the largest deviation.
std::optional<std::size_t> worst_part(const Field& expected, const Field& actual) {
  if (!expected.tolerance || !expected.snapshot || !actual.snapshot || expected.type.scalar > Scalar::f32)
    return std::nullopt;
  const std::byte* want = expected.snapshot->on_device(expected.index_in_snapshot);
  const std::byte* got = actual.snapshot->on_device(actual.index_in_snapshot);
  if (want == nullptr || got == nullptr) return std::nullopt;
  return device_memory::worst_deviation(want, got, expected.row_values, expected.type.scalar,
                                        *expected.tolerance) /
         Field::values_in_part * Field::values_in_part;
}

bool have_equal_snapshots(const Field& expected, const Field& actual) {
  return expected.snapshot && actual.snapshot && expected.index_in_snapshot == actual.index_in_snapshot &&
         expected.snapshot->equals(expected.index_in_snapshot, *actual.snapshot);
}

/// Calls `visit(want, got)` for the values whose bits differ. If all are within a tolerance, it may leave out
/// any but the worst.
template <class Visit>
void for_each_unequal(const Field& expected, const Field& actual, Visit visit) {
  if (!expected.snapshot && !actual.snapshot) return for_each_unequal_on_host(expected, actual, 0, visit);
  if (have_equal_snapshots(expected, actual)) return;
  if (const auto first = worst_part(expected, actual)) {
    const Field want = expected.part(*first);
    const Field got = actual.part(*first);
    if (!first_difference({want}, {got})) return for_each_unequal_on_host(want, got, *first, visit);
  }
  for (std::size_t first = 0; first < expected.row_values; first += Field::values_in_part)
    for_each_unequal_on_host(expected.part(first), actual.part(first), first, visit);
}

Difference difference_of_digests(const Field& expected, const Field& actual) {
  const std::size_t offset =
      expected.snapshot->first_unequal_piece(expected.index_in_snapshot, *actual.snapshot);
  return {.where = fmt::format("{}, or up to {} later",
                               expected.describe(0, offset / bytes_of(expected.type.scalar)),
                               in_bytes(device_memory::digested_bytes)),
          .values = "the state is too large to keep, so the values are not known",
          .field = expected.name};
}

}  // namespace

std::uint64_t ulps_between(std::uint64_t a, std::uint64_t b, std::size_t bytes) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * bytes - 1);
  const auto rank = [&](std::uint64_t bits) { return (bits & sign) != 0 ? ~bits & (sign - 1) : bits | sign; };
  return rank(a) > rank(b) ? rank(a) - rank(b) : rank(b) - rank(a);
}

std::string Difference::describe() const {
  if (count == 0) return where + ": " + values;
  return fmt::format("{}: {}; {} in all", where,
                     values.empty() ? fmt::format("expected {}, got {}", expected, actual) : values,
                     counted(static_cast<std::int64_t>(count), "differing value"));
}

std::optional<Difference> first_difference(const Fields& expected, const Fields& actual) {
  if (expected.size() != actual.size()) throw CheckError("the states have different numbers of fields");
  std::optional<Difference> found;
  for (std::size_t f = 0; f < expected.size(); ++f) {
    const Field& field = expected[f];
    if (field.row_values != actual[f].row_values) {  // one run made more attempts, say
      return found.value_or(Difference{"the length of " + field.name, static_cast<double>(field.row_values),
                                       static_cast<double>(actual[f].row_values), 1});
    }
    if (field.rows.size() != actual[f].rows.size() || field.type != actual[f].type)
      throw CheckError(fmt::format("{} has a different shape from the reference's", field.name));
    if (!field.has_values() || !actual[f].has_values()) {
      if (!found && !have_equal_snapshots(field, actual[f])) found = difference_of_digests(field, actual[f]);
      continue;
    }
    for_each_unequal(field, actual[f], [&](const FieldValue& want, const FieldValue& got) {
      if (is_tolerant(field) && share_of_tolerance(want, got) <= 1) return;
      if (!found)
        found = {field.describe(want.row, want.first + want.index),
                 want.number(),
                 got.number(),
                 0,
                 both_values(want, got),
                 field.name};
      ++found->count;
    });
  }
  return found;
}

bool are_identical(const Field& a, const Field& b) {
  if (a.snapshot && b.snapshot) return have_equal_snapshots(a, b);
  Field exact = a;
  exact.tolerance.reset();
  return !first_difference({std::move(exact)}, {b});
}

std::string Deviation::describe() const {
  return fmt::format("by up to {:.2g} ({}% of the tolerance)", distance, figure(100 * share));
}

std::optional<Deviation> largest_deviation(const Fields& expected, const Fields& actual) {
  Deviation largest;
  for (std::size_t f = 0; f < expected.size(); ++f) {
    for_each_unequal(expected[f], actual.at(f), [&](const FieldValue& want, const FieldValue& got) {
      if (const double share = share_of_tolerance(want, got); share > largest.share)
        largest = {share, std::abs(got.number() - want.number())};
    });
  }
  return largest.share > 0 ? std::optional(largest) : std::nullopt;
}

}  // namespace lockstep
