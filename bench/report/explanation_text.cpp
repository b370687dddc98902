#include <fmt/ranges.h>

#include <lockstep/bench/report/explanation.hpp>
#include <lockstep/core/support/text.hpp>

namespace lockstep {
namespace {

/// "1, 3-7"
std::string as_ranges(const std::set<int>& indices) {
  std::vector<std::string> ranges;
  for (auto next = indices.begin(); next != indices.end();) {
    const int first = *next;
    int last = first;
    while (++next != indices.end() && *next == last + 1) ++last;
    ranges.push_back(first == last ? std::to_string(first + 1) : fmt::format("{}-{}", first + 1, last + 1));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

std::string paragraph(const char* heading, const std::vector<std::string>& sentences) {
  return sentences.empty() ? "" : fmt::format("\n{}\n- {}.\n", heading, fmt::join(sentences, ".\n- "));
}

}  // namespace

std::vector<std::string> Explanation::summary() const {
  std::int64_t kernels = 0, known = 0, on_gpu = 0, longest = 0;
  double bytes = 0;
  std::vector<std::int64_t> depths;
  for (const Operation& one : operations) {
    kernels += one.kind == "kernel" ? 1 : 0;
    known += one.kind == "kernel" && one.why_unknown.empty() ? 1 : 0;
    on_gpu += one.kind != "host" ? 1 : 0;
    bytes += static_cast<double>(one.bytes_read + one.bytes_written);
    std::int64_t depth = 0;
    for (const int earlier : one.after) depth = std::max(depth, depths[earlier]);
    longest = std::max(longest, depths.emplace_back(depth + (one.kind != "host" ? 1 : 0)));
  }
  std::vector<std::string> sentences{
      fmt::format("Step {} launches {}, and the accesses of {} are known", with_commas(step),
                  counted(kernels, "kernel"), with_commas(known)),
      fmt::format("Of its {} on the GPU, the longest chain of true dependencies has {}",
                  counted(on_gpu, "operation"), with_commas(longest)),
      fmt::format("They move {}{}", known < kernels ? "about " : "", in_bytes(bytes))};
  if (bandwidth > 0)
    sentences.back() += fmt::format(", which takes {} us at {}/s ({}), unless it stays in the cache",
                                    figure(1e6 * bytes / bandwidth), in_bytes(bandwidth), bandwidth_source);
  return sentences;
}

Table Explanation::operation_table() const {
  struct Total {
    std::string name;
    std::int64_t launches = 0;
    double read = 0, written = 0;
    std::set<int> reads{}, writes{}, after{};
  };

  std::vector<Total> totals;
  std::map<std::string, int> rows;
  for (const Operation& one : operations) {
    const auto [row, is_new] = rows.try_emplace(one.name, totals.size());
    Total& total = is_new ? totals.emplace_back(Total{one.name}) : totals[row->second];
    ++total.launches;
    total.read += static_cast<double>(one.bytes_read);
    total.written += static_cast<double>(one.bytes_written);
    total.reads.insert(one.reads.begin(), one.reads.end());
    total.writes.insert(one.writes.begin(), one.writes.end());
    for (const int earlier : one.after) total.after.insert(rows.at(operations[earlier].name));
  }
  Table table{{"#", "Operation", "Times", "Read", "Written", "us at the ceiling", "Reads arrays",
               "Writes arrays", "Needs #"}};
  for (const Total& total : totals) {
    const auto amount = [](double bytes) { return bytes > 0 ? in_bytes(bytes) : ""; };
    const double bytes = total.read + total.written;
    table.push_back({std::to_string(table.size()), total.name, with_commas(total.launches),
                     amount(total.read), amount(total.written),
                     bandwidth > 0 && bytes > 0 ? figure(1e6 * bytes / bandwidth) : "",
                     as_ranges(total.reads), as_ranges(total.writes), as_ranges(total.after)});
  }
  for (std::vector<std::string>& row : table) {
    if (bandwidth <= 0) row.erase(row.begin() + 5);
  }
  return table;
}

Table Explanation::array_table() const {
  Table table{{"Array", "Name", "Size", "Role in " + steps}};
  for (const Array& array : arrays)
    table.push_back({std::to_string(table.size()), array.name, in_bytes(static_cast<double>(array.bytes)),
                     array.role + (array.gives_addresses ? ", on whose values the accesses depend" : "")});
  return table;
}

std::vector<std::string> Explanation::gaps() const {
  std::vector<std::string> sentences;
  std::set<std::string> named;
  for (const Operation& one : operations) {
    if (!one.why_unknown.empty() && named.insert(one.name).second)
      sentences.push_back(fmt::format("'{}': {}", one.name, one.why_unknown));
  }
  return sentences;
}

std::string Explanation::to_text() const {
  return fmt::format("{}: {}.\n\n{}\n{}{}{}{}", subject, fmt::join(summary(), ".\n"),
                     to_columns(operation_table(), {2, 3, 4}),
                     arrays.empty() ? "" : to_columns(array_table(), {2}),
                     paragraph("Not understood:", gaps()),
                     paragraph("Hazards, which verify judges:", hazards), paragraph("Fusion:", fusion));
}

}  // namespace lockstep
