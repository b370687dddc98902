// Every check of some cases: what `verify` does, and what `bench` does first.
#pragma once

#include <filesystem>

#include <lockstep/strategies/registry.hpp>
#include <lockstep/verify/hash_file.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep {

struct VerifiedCase {
  NamedCase subject;
  std::vector<StrategyKind> kinds;  ///< the reference first
  std::vector<Check> strategies;    ///< one for each of `kinds`
  Check hash;
  std::vector<Check> audits{};
  std::shared_ptr<const ShortRun> expected{};  ///< the reference's; null if that cannot run here

  /// The most fused strategy that has the reference's bits, on a GPU if one has.
  [[nodiscard]] const StrategyKind& best_kind() const;
};

struct Verification {
  std::vector<VerifiedCase> cases;
  std::vector<Check> accuracy;

  [[nodiscard]] std::vector<Check> checks() const;
};

struct VerifyRequest {
  /// Each looks at the launches of every step of a user's solver.
  enum class Depth {
    short_runs,      ///< and compares `verify_steps`
    users_accuracy,  ///< and makes all the accuracy checks of a user's solver
    whole_runs,      ///< and all others, and takes a user's solver to its end
  };

  std::vector<std::string> strategies;  ///< by name; may hold `auto`
  /// The fastest of some strategies, or of all for `auto`.
  std::function<StrategyKind(const Workload&, const std::vector<std::string>& names)> choose;
  RecordedHashes hashes;
  Depth depth = Depth::whole_runs;
  std::function<void(const std::string&)> note;         ///< says what is being checked
  std::function<void(const Verification&)> progress{};  ///< after each case, with all so far
  Hashing hashing = Hashing::always;
};

/// All input is checked before the first step.
Verification verify_cases(const Registry& registry, const std::vector<NamedCase>& cases,
                          const VerifyRequest& request);

/// If every check passed, puts the hashes of the portable cases into `hashes` and returns true. Either way
/// their hash checks then say what happened. `file` is where the caller will write them.
bool record_hashes(const Registry& registry, Verification& verification, RecordedHashes& hashes,
                   const std::string& file);

/// What has not run is no pass. It throws unless something has run, each strategy of `asked` has on some
/// case, and, if the cases `were_named`, each of them has under one of those strategies. The error is an
/// `EnvironmentError` if this machine or build is the reason, and otherwise `NotSupported`.
void require_coverage(const Registry& registry, const Verification& verification,
                      const std::vector<std::string>& asked, bool were_named);

}  // namespace lockstep
