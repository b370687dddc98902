#pragma once

#include <array>

#include <lockstep/core/kernel.hpp>

namespace lockstep {

/// Copies between a message and `width` columns at each side of one or two arrays. The message holds the
/// left side and then the right; within a side, the rows of the first array and then of the second.
struct HaloCopy {
  static constexpr std::int64_t absent = -1;

  std::array<double*, 2> arrays;
  double* message;
  std::array<std::int64_t, 2> first_column;  ///< on each side, or `absent`
  std::int64_t pitch;
  int rows;  ///< of one array
  int side_rows;
  int width;
  int packs;  ///< into the message; 0 unpacks

  [[nodiscard]] std::int64_t values() const { return std::int64_t{2} * side_rows * width; }

  LOCKSTEP_HD void operator()(std::int64_t i) const {
    const int line = static_cast<int>(i) / width;
    const int row = line % side_rows;
    const std::int64_t column = line < side_rows ? first_column[0] : first_column[1];
    if (column == absent) return;
    double* start = row < rows ? arrays[0] + row * pitch : arrays[1] + (row - rows) * pitch;
    double& value = start[column + (i - line * width)];
    if (packs != 0) {
      message[i] = value;
    } else {
      value = message[i];
    }
  }
};

}  // namespace lockstep
