// The outcome of a comparison, in the forms that people and CI systems read.
#pragma once

#include <lockstep/bench/gate/compare.hpp>
#include <lockstep/bench/report/table.hpp>

namespace lockstep {

struct GateVerdict {
  /// Only `gate` has a `live_method`, a sentence to show. With inconclusive rows it is undecided, and has not
  /// passed.
  GateVerdict(const std::vector<Change>& changes, const GateOptions& options, std::string live_method = "");

  Table table;
  std::vector<Check> checks;
  std::vector<std::string> failures;      ///< a line for each row that fails the gate
  std::vector<std::string> inconclusive;  ///< the names of those rows
  std::string method, summary;

  [[nodiscard]] bool passed() const { return failures.empty(); }
  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] std::string to_markdown() const;
};

}  // namespace lockstep
