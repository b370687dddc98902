#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include <fmt/format.h>

#include <lockstep/bench/profile/export_table.hpp>
#include <lockstep/core/error.hpp>
#include <lockstep/io/files.hpp>

namespace lockstep {
namespace {

std::vector<std::string> split(const std::string& line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '"' && !(quoted && line[at + 1] == '"')) {
      quoted = !quoted;
    } else if (c == ',' && !quoted) {
      fields.emplace_back();
    } else if (c != '\r') {
      fields.back() += c;
      at += c == '"' ? 1 : 0;  // a quote is written twice
    }
  }
  return fields;
}

}  // namespace

ExportTable::ExportTable(std::filesystem::path file) : file_(std::move(file)) {
  if (!std::filesystem::exists(file_)) refuse("cannot be read");
  std::istringstream in(read_text(file_));
  for (std::string line; std::getline(in, line);) {
    if (in.eof()) refuse("is cut short: its last line has no end");
    if (columns_.empty()) {
      columns_ = split(line);
    } else if (rows_.emplace_back(split(line)).size() != columns_.size()) {
      refuse(fmt::format("has {} fields in line {}, and {} columns", rows_.back().size(), rows_.size() + 1,
                         columns_.size()));
    }
  }
  if (rows_.empty()) refuse("is empty");
}

const std::string& ExportTable::text(std::size_t row, const std::string& column) const {
  const auto found = std::find(columns_.begin(), columns_.end(), column);
  if (found == columns_.end()) refuse("has no column '" + column + "'");
  return rows_.at(row)[found - columns_.begin()];
}

double ExportTable::number(std::size_t row, const std::string& column) const {
  const std::string& field = text(row, column);
  double value = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  if (error != std::errc() || end != field.data() + field.size() || !std::isfinite(value))
    refuse(fmt::format("has '{}' for '{}' in line {}, which is not a number", field, column, row + 2));
  return value;
}

double ExportTable::sum(const std::string& column) const {
  double total = 0;
  for (std::size_t row = 0; row < size(); ++row) total += number(row, column);
  return total;
}

void ExportTable::refuse(const std::string& complaint) const {
  throw InputError("the export " + file_.string() + " " + complaint);
}

}  // namespace lockstep
