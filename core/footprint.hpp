#pragma once

#include <lockstep/core/plan.hpp>

namespace lockstep {

/// Elements that the indices of a kernel touch at one offset. All are counted from the start of the buffer.
struct Touch {
  std::int64_t first = 0;           ///< that of index 0
  std::int64_t begin = 0, end = 0;  ///< of the row, beyond which nothing is touched
  std::int64_t width = 0;           ///< of a grid, if there is one
  int dx = 0, dy = 0;               ///< in that grid; `first` includes them

  /// Whether `index` touches its element, `first + index`.
  [[nodiscard]] bool applies_to(std::int64_t index) const {
    const bool in_grid = width == 0 || (index % width + dx >= 0 && index % width + dx < width);
    return in_grid && first + index >= begin && first + index < end;
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the 0 that the comparison implies
  auto operator<=>(const Touch&) const = default;
};

/// Of a range that has a footprint.
std::vector<Touch> touches_of(const Range& range);

/// What is wrong with the footprint of a range of `op`, if anything.
std::optional<std::string> footprint_fault(const Op& op, const Range& range, bool is_written);

/// Marks as temporary each scratch buffer that `plan` writes, except those of `kept`.
void mark_temporaries(const Plan& plan, const std::vector<Range>& kept);

}  // namespace lockstep
