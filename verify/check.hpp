// The one record that the table, the JSON file and the JUnit file all render.
#pragma once

#include <string>
#include <vector>

#include <lockstep/core/counters.hpp>
#include <lockstep/verify/verdict.hpp>

namespace lockstep {

struct Check {
  enum class Kind { strategy, hash, accuracy, audit, regression };
  using Status = CheckStatus;

  std::string subject;  ///< the case; for an accuracy check, the workload
  Kind kind = Kind::strategy;
  std::string name;
  Status status = Status::skipped;
  Verdict verdict = Verdict::skipped;
  std::string detail{};
  std::string state_hash{};  ///< where a state was computed
  Counters counters{};       ///< of the run that computed it
  std::string remark{};      ///< of its strategy; it is printed, and not stored

  /// With the status that goes with the verdict.
  static Check of(std::string subject, Kind kind, std::string name, Verdict verdict, std::string detail) {
    return {std::move(subject), kind, std::move(name), status_of(verdict), verdict, std::move(detail)};
  }
  void overrule(Verdict other, std::string reason) {
    status = status_of(verdict = other);
    detail = std::move(reason);
  }
};

bool any_failed(const std::vector<Check>& checks);

std::string to_json(const std::vector<Check>& checks);
/// The inverse. It throws for anything else.
std::vector<Check> parse_checks(const std::string& json);
std::string to_junit(const std::vector<Check>& checks, const std::string& suite = "lockstep verify");

}  // namespace lockstep
