#pragma once

#include <set>
#include <string>
#include <vector>

namespace lockstep {

/// The first row is the heading, and rows may be short.
using Table = std::vector<std::vector<std::string>>;

/// Text in aligned columns, for a terminal.
std::string to_columns(const Table& rows, const std::set<std::size_t>& right_aligned = {});
std::string to_markdown(const Table& rows);
/// Numbers stay numbers; all else is text.
std::string to_csv(const Table& rows);

}  // namespace lockstep
