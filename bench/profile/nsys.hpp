// Runs Nsight Systems.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep {

class Nsys {
 public:
  /// Takes `program` if it is given. Otherwise it looks on PATH, in the toolkit, and in the folders of Nsight
  /// Systems and Nsight Compute. Throws `EnvironmentError` if there is none.
  explicit Nsys(const std::string& program);

  /// Traces `command` into `stem`.nsys-rep, and exports its reports beside it. The commands and all that they
  /// print go to `stem`.log. No shell sees them.
  void capture(const std::vector<std::string>& command, const std::filesystem::path& stem) const;

 private:
  void run(std::vector<std::string> arguments, const std::filesystem::path& log) const;

  std::filesystem::path program_;
};

}  // namespace lockstep
