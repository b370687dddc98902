#include <algorithm>

#include <fmt/format.h>

#include <lockstep/core/cuda/device_memory.hpp>
#include <lockstep/core/field.hpp>
#include <lockstep/core/ranks/shares.hpp>
#include <lockstep/core/snapshot.hpp>
#include <lockstep/core/widen.hpp>

namespace lockstep {
namespace {

std::pair<std::size_t, double> least_finite_of(const Range& range, Scalar scalar) {
  std::vector<std::byte> value(bytes_of(scalar));
  const auto index = device_memory::first_not_finite(range.data(), range.bytes / value.size(), scalar);
  if (index) device_memory::download(range.data() + *index * value.size(), value);
  return {index.value_or(0), widen(scalar, value)[0]};
}

}  // namespace

bool Field::has_values() const { return !snapshot || snapshot->has_contents(); }

Field Field::of_array(std::string name, const ElementType& type, std::vector<std::byte> contents) {
  Field field{std::move(name), contents.size() / bytes_of(type.scalar), type.is_complex, {{}}, "index", type};
  field.rows[0].values = widen(type.scalar, contents);
  if (!type.as_doubles) field.bytes = std::move(contents);
  return field;
}

std::vector<std::byte> Field::array() const {
  if (!snapshot) return type.as_doubles ? narrow(type.scalar, rows.at(0).values) : bytes;
  std::vector<std::byte> contents(row_values * bytes_of(type.scalar));
  snapshot->read(index_in_snapshot, 0, contents);
  return contents;
}

Field Field::part(std::size_t first) const {
  const std::size_t count = std::min(values_in_part, row_values - first);
  const std::size_t size = bytes_of(type.scalar);
  std::vector<std::byte> contents(count * size);
  if (snapshot) {
    snapshot->read(index_in_snapshot, first * size, contents);
  } else if (type.as_doubles) {
    contents = narrow(type.scalar, std::span(rows.at(0).values).subspan(first, count));
  } else {
    std::ranges::copy(std::span(bytes).subspan(first * size, contents.size()), contents.begin());
  }
  Field field = of_array(name, type, std::move(contents));
  field.tolerance = tolerance;
  return field;
}

void Field::for_each_part(const std::function<void(const Field&, std::size_t)>& visit) const {
  if (!snapshot) return visit(*this, 0);
  for (std::size_t first = 0; first < row_values; first += values_in_part) visit(part(first), first);
}

Fields read_fields(const std::vector<NamedRange>& arrays, SavedFor purpose) {
  constexpr std::size_t large_bytes = std::size_t{1} << 20U;
  std::vector<Range> large;
  for (const NamedRange& array : arrays) {
    if (array.range.bytes >= large_bytes) large.push_back(array.range);
  }
  const auto snapshot = std::make_shared<const Snapshot>(large, purpose);
  Fields fields;
  std::size_t index = 0;
  for (const auto& [name, type, range] : arrays) {
    std::vector<std::byte> contents(range.bytes < large_bytes ? range.bytes : 0);
    if (range.buffer->place() == Place::host) {
      std::copy_n(range.data(), contents.size(), contents.begin());
    } else if (!contents.empty()) {
      device_memory::download(range.data(), contents);
    }
    Field& field = fields.emplace_back(Field::of_array(name, type, std::move(contents)));
    if (range.bytes < large_bytes) continue;
    field.row_values = range.bytes / bytes_of(type.scalar);
    field.snapshot = snapshot;
    field.index_in_snapshot = index++;
    if (range.buffer->place() == Place::device && is_floating(type.scalar))
      field.least_finite = least_finite_of(range, type.scalar);
  }
  return fields;
}

std::string Field::describe(std::size_t row, std::size_t value) const {
  const std::string& label = rows[row].label;
  const std::size_t lanes = is_complex ? 2 : type.lanes;
  const std::size_t lane = value % lanes;
  std::string text =
      fmt::format("{}, {}{}{} {}", name, label, label.empty() ? "" : ", ", element, value / lanes);
  if (is_complex) return text + (lane == 0 ? ", real part" : ", imaginary part");
  if (type.scalar == Scalar::opaque) return text + fmt::format(", byte {}", lane);
  return lanes == 1 ? text : text + fmt::format(", component {}", std::string_view("xyzw").at(lane));
}

bool has_tolerance(const Fields& fields) {
  return std::ranges::any_of(fields, [](const Field& field) { return field.tolerance.has_value(); });
}

std::string state_hash(const Fields& fields) { return state_hash(Ranks::alone(), fields); }

std::optional<std::string> first_not_finite(const Fields& fields) {
  const std::optional<NotFinite> bad = find_not_finite(Ranks::alone(), fields);
  return bad ? std::optional(bad->describe(fields)) : std::nullopt;
}

}  // namespace lockstep
