// The options that `compare` and `gate` share.
#pragma once

#include <lockstep/bench/gate/verdict.hpp>
#include <lockstep/cli/command_line.hpp>
#include <lockstep/cli/reports.hpp>

namespace lockstep::cli {

struct VerdictOptions {
  double threshold = 5;
  std::vector<std::string> allowed;
  bool across_gpus = false;
  std::string markdown, junit, csv, inconclusive;

  void declare(CommandLine& line);
  [[nodiscard]] GateOptions gate_options() const {
    return {threshold / 100, {allowed.begin(), allowed.end()}, across_gpus};
  }
  void require_files_writable() const;
  void write_files(const GateVerdict& verdict, CheckReports& reports) const;
};

}  // namespace lockstep::cli
