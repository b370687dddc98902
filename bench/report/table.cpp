#include <algorithm>
#include <charconv>

#include <lockstep/bench/report/table.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {

std::string to_columns(const Table& rows, const std::set<std::size_t>& right_aligned) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += right_aligned.contains(column) ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string to_markdown(const Table& rows) {
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < rows[0].size(); ++column)
      text += "| " + (column < row.size() ? markdown_escaped(row[column]) : "") + " ";
    text += "|\n";
    if (&row != rows.data()) continue;
    for (std::size_t column = 0; column < row.size(); ++column) text += "|---";
    text += "|\n";
  }
  return text;
}

std::string to_csv(const Table& rows) {
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < rows[0].size(); ++column) {
      const std::string cell = column < row.size() ? row[column] : "";
      double number = 0;
      const bool is_number =
          std::from_chars(cell.data(), cell.data() + cell.size(), number).ptr == cell.data() + cell.size();
      text += (column > 0 ? "," : "") + (is_number ? cell : csv_field(cell));
    }
    text += '\n';
  }
  return text;
}

}  // namespace lockstep
