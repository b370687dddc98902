// The limits on input. docs/reference.md has the same table.
#pragma once

#include <cstddef>

namespace lockstep::limits {

inline constexpr std::size_t case_file_bytes = 4'000'000;
/// Any other text that is read: results, hashes, row names, a sweep's index and the exports of nsys.
inline constexpr std::size_t text_file_bytes = 1'000'000'000;
/// Levels of lists and tables in TOML and JSON, and parts of a dotted key.
inline constexpr std::size_t nesting = 32;
/// Of a key with the names of the tables that it is in.
inline constexpr std::size_t key_bytes = 1'000;
inline constexpr std::size_t axis_points = 10'000;
/// Each is an operation of a plan, and finding the edges of a plan takes quadratic time.
inline constexpr std::size_t sources = 10'000;

}  // namespace lockstep::limits
