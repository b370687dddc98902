// The one record that the table, the JSON file and the JUnit file all render.
#pragma once

#include <string>
#include <vector>

#include <lockstep/core/counters.hpp>

namespace lockstep {

struct Check {
  enum class Kind { strategy, hash, accuracy, audit, regression };
  enum class Status { passed, failed, skipped };

  std::string subject;  ///< the case; for an accuracy check, the workload
  Kind kind = Kind::strategy;
  std::string name;
  Status status = Status::skipped;
  std::string verdict;  ///< a word or two: "identical", "not compared"
  std::string detail{};
  std::string state_hash{};  ///< where a state was computed
  Counters counters{};       ///< of the run that computed it

  [[nodiscard]] bool is_warning() const { return verdict == "warning"; }
  [[nodiscard]] bool is_suggestion() const { return verdict == "suggestion"; }
};

bool any_failed(const std::vector<Check>& checks);

std::string to_json(const std::vector<Check>& checks);
/// The inverse. It throws for anything else.
std::vector<Check> parse_checks(const std::string& json);
std::string to_junit(const std::vector<Check>& checks, const std::string& suite = "lockstep verify");

}  // namespace lockstep
