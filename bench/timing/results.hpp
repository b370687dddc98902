// The one record of a benchmark run. The table, the file, the comparison and the report all come from it.
#pragma once

#include <map>

#include <lockstep/bench/gate/change.hpp>
#include <lockstep/bench/timing/ceilings.hpp>
#include <lockstep/bench/timing/graph_costs.hpp>
#include <lockstep/bench/timing/statistics.hpp>
#include <lockstep/bench/timing/trial.hpp>
#include <lockstep/verify/check.hpp>

namespace lockstep {

inline constexpr int benchmark_file_format = 1;

/// One case under one strategy. Times are seconds for each step.
struct Row {
  std::string case_name;
  std::string strategy;
  std::string point{};  ///< as in `NamedCase`
  bool cold = false;
  std::string size{};
  std::string fingerprint{};
  std::string state_hash{};  ///< as verified
  /// Totals of the verification, whose step count the case fixes.
  std::int64_t verify_launches = 0;
  std::int64_t verify_instantiations = 0;

  std::int64_t steps = 0;  ///< in each repetition
  Estimate time{};
  double submit_seconds = 0;
  double call_seconds = 0;
  double launches = 0;
  double setup_seconds = 0;
  double startup_seconds = 0;  ///< what its first steps take beyond any others, to build graphs; not written
  double memory_bytes = 0;
  std::optional<Floor> floor{};
  /// For a host-bound row: `host_baseline_seconds`, in the same rounds. Otherwise 0.
  double host_baseline = 0;
  int clock_mhz = 0;                 ///< the lowest GPU clock that was seen
  std::vector<std::string> flags{};  ///< what may have disturbed it
  std::vector<Sample> samples{};     ///< written, but not read back

  /// Sets the steps, the times and the launches from the samples.
  void summarize();
  /// "CASE/STRATEGY", then any point and "cold".
  [[nodiscard]] std::string name() const;
  /// The name without the strategy: rows of one group compete.
  [[nodiscard]] std::string group() const;
};

/// Calls `visit(key, member)` for all that a row says before it is timed. The gate's messages have their own
/// keys for three of them.
template <class SomeRow, class Visit>
void for_each_fact(SomeRow& row, bool in_a_message, Visit visit) {
  visit("case", row.case_name);
  visit("strategy", row.strategy);
  visit("point", row.point);
  visit("size", row.size);
  visit("fingerprint", row.fingerprint);
  visit(in_a_message ? "state_hash" : "label", row.state_hash);
  visit(in_a_message ? "launches" : "verify_launches", row.verify_launches);
  visit(in_a_message ? "instantiations" : "verify_instantiations", row.verify_instantiations);
}

/// The row of a strategy that has been verified, before it is timed.
Row blank_row(const NamedCase& subject, const Check& check, bool cold);

/// On the step of a recorded program.
struct StepAdvice {
  std::string subject;
  std::vector<std::string> sentences{};
  std::vector<std::vector<std::string>> calls{};  ///< of the host, as a table; empty if it makes none
};

struct Results {
  std::string origin{};                        ///< the file
  std::map<std::string, std::string> facts{};  ///< "card", "commit" and so on
  std::map<std::string, double> figures{};     ///< the ceilings and the costs of graphs
  std::vector<Check> checks{};
  std::vector<Row> rows{};
  std::optional<GateRecord> gate{};  ///< in a file that `gate` wrote
  std::vector<StepAdvice> advice{};

  [[nodiscard]] std::string fact(const std::string& key) const {
    return facts.contains(key) ? facts.at(key) : "";
  }
  /// The GPU, or the CPU if there was none; and the ranks, if there were several.
  [[nodiscard]] std::string machine() const {
    return fact(fact("card") == "none" ? "cpu" : "card") +
           (facts.contains("ranks") ? ", " + fact("ranks") : "");
  }
};

/// Google Benchmark's JSON format: a row for each repetition, then one for their median.
std::string to_json(const Results& results);
/// Throws `InputError`, naming `origin`, for anything but a whole file of that kind.
Results parse_results(const std::string& json, const std::string& origin);

}  // namespace lockstep
