#include <fmt/format.h>

#include <lockstep/bench/report/chart.hpp>
#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {

// A row for each operation: arcs to those that it needs, its name, a cell for each array, and a bar of its
// bytes.
std::string Explanation::to_svg() const {
  constexpr std::size_t most_rows = 64, most_columns = 24, longest_name = 30;
  constexpr double top = 72, pitch = 18, name_left = 90, cells_left = 300, cell = 13, bar_width = 130,
                   label_width = 120;
  const std::size_t rows = std::min(operations.size(), most_rows),
                    columns = std::min(arrays.size(), most_columns);
  const double bars_left = cells_left + cell * static_cast<double>(columns + 1);
  const auto y_of = [&](std::size_t row) { return top + pitch * static_cast<double>(row); };
  const auto rectangle = [](double x, double y, double width, double height, const char* colour) {
    return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)", x, y,
                       width, height, colour);
  };
  const char *of_reads = chart_colour(0), *of_writes = chart_colour(1);
  std::string title = fmt::format("{}, step {}", subject, step);
  if (rows < operations.size())
    title += fmt::format("; the first {} of {} operations", rows, operations.size());
  if (columns < arrays.size()) title += fmt::format("; the first {} of {} arrays", columns, arrays.size());
  std::string svg =
      open_svg(bars_left + bar_width + label_width, y_of(rows), title) + svg_text(4, top - 22, "Needs") +
      svg_text(cells_left - 8, top - 22, "Array", "end") + rectangle(bars_left, top - 32, 10, 10, of_reads) +
      svg_text(bars_left + 14, top - 22, "read") + rectangle(bars_left + 56, top - 32, 10, 10, of_writes) +
      svg_text(bars_left + 70, top - 22, "written");
  for (std::size_t column = 0; column < columns; column += column < 8 ? 1 : 2)
    svg += svg_text(cells_left + cell * (static_cast<double>(column) + 0.45), top - 22,
                    std::to_string(column + 1), "middle");
  double most_bytes = 1;
  for (const Operation& one : operations)
    most_bytes =
        std::max(most_bytes, static_cast<double>(one.bytes_read) + static_cast<double>(one.bytes_written));
  for (std::size_t row = 0; row < rows; ++row) {
    const Operation& one = operations[row];
    const double y = y_of(row), read = static_cast<double>(one.bytes_read),
                 written = static_cast<double>(one.bytes_written);
    for (const int earlier : one.after) {
      const double bulge = std::min(14 + 7 * static_cast<double>(row - earlier), name_left + 10);
      svg += fmt::format(R"(<path d="M{0} {1}C{2} {1} {2} {3} {0} {3}" fill="none" stroke="#666"/>)",
                         name_left - 4, y - 6, name_left - 4 - bulge, y_of(earlier) - 2);
    }
    svg += svg_text(
        name_left, y,
        (one.name.size() > longest_name ? as_utf8(one.name.substr(0, longest_name - 3)) + "..." : one.name) +
            (one.why_unknown.empty() ? "" : " ?"));
    for (int column = 0; std::cmp_less(column, columns); ++column) {
      const bool reads = std::ranges::count(one.reads, column) > 0,
                 writes = std::ranges::count(one.writes, column) > 0;
      const double x = cells_left + cell * column;
      svg += rectangle(x, y - 10, cell - 2, cell - 2, writes ? of_writes : reads ? of_reads : "#eee");
      if (reads && writes) svg += rectangle(x, y - 10, cell / 2 - 1, cell - 2, of_reads);
    }
    if (read + written == 0) continue;
    const double scale = bar_width / most_bytes;
    svg += rectangle(bars_left, y - 10, read * scale, cell - 2, of_reads) +
           rectangle(bars_left + read * scale, y - 10, written * scale, cell - 2, of_writes) +
           svg_text(bars_left + (read + written) * scale + 4, y,
                    in_bytes(read + written) +
                        (bandwidth > 0 ? ", " + figure(1e6 * (read + written) / bandwidth) + " us" : "")) +
           '\n';
  }
  return svg + "</svg>\n";
}

}  // namespace lockstep
