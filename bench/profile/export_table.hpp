#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep {

/// A CSV export of `nsys stats`. Any defect throws `InputError` with the file's name: a profile that cannot
/// be read must never be mistaken for one in which nothing happened.
class ExportTable {
 public:
  explicit ExportTable(std::filesystem::path file);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] const std::string& text(std::size_t row, const std::string& column) const;
  [[nodiscard]] double number(std::size_t row, const std::string& column) const;
  [[nodiscard]] double sum(const std::string& column) const;

  [[noreturn]] void refuse(const std::string& complaint) const;

 private:
  std::filesystem::path file_;
  std::vector<std::string> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace lockstep
