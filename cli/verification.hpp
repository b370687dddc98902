// What `verify` does, and `bench` does first.
#pragma once

#include <lockstep/cli/commands.hpp>
#include <lockstep/verify/hash_file.hpp>
#include <lockstep/verify/verify.hpp>

namespace lockstep::cli {

struct Verified {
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
  std::vector<Verified> cases;
  std::vector<Check> gates;

  [[nodiscard]] std::vector<Check> checks() const;
};

/// The file of --hashes; else profiles/hashes.json, if it is there; else the copy that was compiled in.
RecordedHashes load_hashes(const Options& options);
std::filesystem::path hash_path(const Options& options);

/// All input is checked before the first step.
Verification verify_cases(const Invocation& call, const Registry& registry,
                          const std::vector<NamedCase>& cases, const RecordedHashes& hashes, bool long_gates);

/// Prints each failure, the reasons for skipping, and a count.
void print_summary(std::ostream& out, const std::vector<Check>& checks);

}  // namespace lockstep::cli
