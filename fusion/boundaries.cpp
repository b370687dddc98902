#include <algorithm>

#include <lockstep/fusion/boundaries.hpp>

namespace lockstep::fusion {
namespace {

/// Every thread keeps a copy of an array of up to so many elements.
constexpr std::int64_t most_scalars = 8;
constexpr std::int64_t farthest_neighbour = 32;

std::vector<WrittenRows::value_type> rows_between(const WrittenRows& rows, std::int64_t begin,
                                                  std::int64_t end) {
  std::vector<WrittenRows::value_type> met;
  auto row = rows.upper_bound(begin);
  if (row != rows.begin() && std::prev(row)->first + std::prev(row)->second > begin) --row;
  for (; begin < end && row != rows.end() && row->first < end; ++row) met.emplace_back(*row);
  return met;
}

}  // namespace

std::vector<WrittenRows::value_type> rows_met(const WrittenRows& rows, const Access& access,
                                              std::int64_t points) {
  return rows_between(rows, std::max(access.first, access.begin),
                      std::min(access.first + points, access.end));
}

std::optional<std::string> Boundaries::add_row(WrittenRows& rows, std::int64_t first, std::int64_t points) {
  const auto met = rows_between(rows, first, first + points);
  if ((!met.empty() && met[0] != WrittenRows::value_type(first, points)) ||
      (!rows.empty() && (rows.begin()->second == 1) != (points == 1)))
    return "the same array is written with two mappings of indices to elements";
  rows.emplace(first, points);
  return std::nullopt;
}

std::optional<std::string> Boundaries::check(const Read& read, const WrittenRows& rows, Shape& shape) {
  if (rows.empty()) return std::nullopt;
  const Access& access = read.access;
  const bool are_scalars = rows.begin()->second == 1;
  if (access.use == Access::Use::reads_any) {
    if (are_scalars && access.end - access.begin <= most_scalars) return std::nullopt;
    return "an array is written, and read through a range that does not say which elements";
  }
  const char* const other_mapping =
      "an array is written, and read with another mapping of indices to elements";
  if (are_scalars != (read.points == 1)) return other_mapping;
  const auto met = rows_met(rows, access, read.points);
  if (met.empty()) return std::nullopt;
  if (met.size() > 1 || met[0].second != read.points) return other_mapping;
  const std::int64_t distance = access.first - met[0].first;
  if (distance == 0 && access.dx == 0) return std::nullopt;
  const bool is_grid = access.width != 0;
  if (is_grid && (distance != access.dy * access.width + access.dx || read.points % access.width != 0))
    return other_mapping;
  if (!is_grid && std::abs(distance) > farthest_neighbour)
    return "a stencil reaches more than 32 elements; for a grid, declare a neighbourhood";
  const std::int64_t width = is_grid ? access.width : -1;
  if (shape.width != 0 && shape.width != width) return "stencils on grids of two widths cannot share tiles";
  shape.width = width;
  return std::nullopt;
}

std::optional<std::string> Boundaries::try_add(const Operation& operation) {
  std::map<const Buffer*, Uses> added;
  Shape shape = shape_;
  for (const Task& task : operation.tasks) {
    if (task.points > 1) shape.sizes.insert(task.points);
    for (const Access& access : task.accesses) {
      Uses& more = added[access.array.get()];
      if (!access.writes()) {
        more.reads.insert({access, task.points});
        continue;
      }
      shape.writes_scalars = shape.writes_scalars || task.points == 1;
      if (more.rows.empty()) more.rows = uses_[access.array.get()].rows;
      if (auto reason = add_row(more.rows, access.first, task.points)) return reason;
    }
  }
  if (shape.writes_scalars && shape.sizes.size() > 1)
    return "kernels of two sizes cannot share a scalar that changes";
  for (const auto& [array, more] : added) {
    const Uses& known = uses_[array];
    const bool has_new_rows = more.rows.size() > known.rows.size();
    for (const std::set<Read>* reads : {&more.reads, &known.reads}) {
      if (reads == &known.reads && !has_new_rows) continue;
      for (const Read& read : *reads) {
        if (auto reason = check(read, has_new_rows ? more.rows : known.rows, shape)) return reason;
      }
    }
  }
  for (auto& [array, more] : added) {
    uses_[array].rows.merge(more.rows);
    uses_[array].reads.merge(more.reads);
  }
  shape_ = std::move(shape);
  return std::nullopt;
}

const WrittenRows* Boundaries::rows_of(const Buffer* array) const {
  const auto found = uses_.find(array);
  return found != uses_.end() && !found->second.rows.empty() ? &found->second.rows : nullptr;
}

}  // namespace lockstep::fusion
