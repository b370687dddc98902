#pragma once

#include <ostream>
#include <set>
#include <string>
#include <vector>

namespace lockstep::cli {

/// Text in columns. The first row is the heading, and rows may be short.
void print_table(std::ostream& out, const std::vector<std::vector<std::string>>& rows,
                 const std::set<std::size_t>& right_aligned = {});

std::string to_markdown(const std::vector<std::vector<std::string>>& rows);
/// Numbers stay numbers; all else is text.
std::string to_csv(const std::vector<std::vector<std::string>>& rows);

}  // namespace lockstep::cli
