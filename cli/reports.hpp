#pragma once

#include <functional>

#include <lockstep/io/output_file.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep::cli {

/// The --json and --junit files of a command. However the command ends, they never hold an earlier pass.
class CheckReports {
 public:
  /// Either name may be empty. Until `write` they say that the command has not finished, which is all that a
  /// crash or a kill leaves.
  CheckReports(std::string command, const std::string& json, const std::string& junit);

  /// Runs the command. If it throws before `write`, the files get `so_far` and the error.
  int guard(const std::function<int()>& command);
  void write(const std::vector<Check>& checks);

  std::vector<Check> so_far;

 private:
  [[nodiscard]] std::vector<Check> ended_by(const std::string& reason) const;

  std::string command_;
  OutputFile json_, junit_;
  bool is_written_ = false;
};

}  // namespace lockstep::cli
